# Creates and enters the pinned environment, and builds in it. Sourced by ./dev.
# Everything here writes to standard error, so that `./dev run` leaves standard output alone.

export SILT_CACHE=${SILT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/silt}
ENV_DIR=$SILT_CACHE/env
PEERS_DIR=$SILT_CACHE/peers

# Runs a command while holding a lock that all checkouts share, where flock exists.
locked() {
  local name=$1
  shift
  mkdir -p "$SILT_CACHE"
  if command -v flock >/dev/null; then
    (flock 9 && "$@" 9>&-) 9>"$SILT_CACHE/$name.lock"
  else
    "$@"
  fi
}

# once DIR FILE CMD...: runs CMD unless it has already succeeded in DIR for FILE's contents.
once() {
  local stamp
  stamp=$1/.silt-$(cksum <"$2" | tr ' ' -)
  shift 2
  [[ -e $stamp ]] || locked environment stamped "$stamp" "$@" >&2 </dev/null
}

stamped() {
  [[ -e $1 ]] || { "${@:2}" && touch "$1"; }
}

install_conda_packages() {
  local prefix=$1 file=$2 tool verb=create
  tool=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "./dev needs micromamba, mamba or conda on the PATH. The quickest is micromamba:"
    echo "  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    return 1
  }
  echo "Installing the packages of ${file#"$ROOT/"} in $prefix"
  [[ -d $prefix/conda-meta ]] && verb=install
  # A list of names is the one form that all three tools take for both verbs.
  local packages
  mapfile -t packages < <(sed -n '/^dependencies:/,$s/^  - //p' "$file")
  "$tool" "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "${packages[@]}"
}

install_python_packages() {
  echo "Installing the packages of ${1#"$ROOT/"}"
  "$ENV_DIR/bin/python" -m pip install --quiet --disable-pip-version-check \
    --root-user-action ignore --requirement "$1"
}

ensure_python_packages() {
  once "$ENV_DIR" "$ROOT/requirements/$1" install_python_packages "$ROOT/requirements/$1"
}

enter_environment() {
  once "$ENV_DIR" "$ROOT/environment.yml" install_conda_packages "$ENV_DIR" "$ROOT/environment.yml"
  ensure_python_packages dev.txt
  export SILT_ENV=$ENV_DIR
  export PATH=$ROOT/build/release/bin:$ENV_DIR/bin:$PATH
  export PYTHONPATH=$ROOT/build/release/python${PYTHONPATH:+:$PYTHONPATH}
  export CCACHE_DIR=$SILT_CACHE/ccache CCACHE_BASEDIR=$ROOT CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
}

ensure_peers() {
  once "$PEERS_DIR" "$ROOT/requirements/all.yml" install_conda_packages "$PEERS_DIR" \
    "$ROOT/requirements/all.yml"
  ensure_python_packages all.txt
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) || { printf '%s\n' "$output" >&2 && return 1; }
}

configure() {
  [[ $ROOT/build/$1/build.ninja -nt $ROOT/CMakePresets.json && $1 != lint ]] ||
    quietly cmake -S "$ROOT" --preset "$1" ${SILT_QUICK:+-DSILT_SQL_OPTIMIZATION=-O0}
}

# build PRESET [TARGET...]
build() {
  local dir=$ROOT/build/$1
  locked "configure" configure "$1"
  shift
  quietly ninja -C "$dir" build.ninja
  # One build at a time: two would only compete for the cores and the memory.
  locked build ninja -C "$dir" -j "$(nproc)" --quiet "$@" >&2 </dev/null
}
