# Sourced by the other scripts. `use_environment FOLDER REQUIREMENT` moves to the top of the checkout,
# installs it into a virtual environment in FOLDER, and puts that environment first on PATH.

use_environment() {
    cd "$(dirname "${BASH_SOURCE[0]}")/.."
    local python="${PYTHON:-python3}"
    local wanted
    wanted="$python $2 $PWD $(cksum < pyproject.toml)"
    if [[ ! -f "$1/installed" || "$(< "$1/installed")" != "$wanted" ]]; then
        echo "Installing into $1 ..." >&2
        "$python" -m venv --clear "$1"
        "$1/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$2"
        echo "$wanted" > "$1/installed"
    fi
    export PATH="$PWD/$1/bin:$PATH"
}
