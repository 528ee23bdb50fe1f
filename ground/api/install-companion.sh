#!/bin/sh
# Installs mirrorrig for a companion computer into .venv beside this file.
# Usage: sh install-companion.sh [dds] [mocap]      PYTHON names the interpreter, 3.11 or later.
set -eu
cd "$(dirname "$0")"
for extra in "$@"; do
    case $extra in dds | mocap) ;; *) echo "$extra: give dds, mocap, both or neither." >&2 && exit 2 ;; esac
done

install() { .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@"; }

# cyclonedds has no wheel for aarch64. Its binding is then compiled against Debian's or Ubuntu's library.
build_cyclonedds() {
    if ! release=$(pkg-config --modversion CycloneDDS 2>/dev/null); then
        echo "cyclonedds has no wheel for this computer. Run this, and then start again:" >&2
        echo "  sudo apt-get install cyclonedds-dev cyclonedds-tools pkg-config gcc python3-dev" >&2
        exit 2
    fi
    home=$PWD/.venv/cyclonedds
    mkdir -p "$home"
    ln -sfn /usr/bin "$home/bin"
    ln -sfn /usr/include "$home/include"
    ln -sfn "$(pkg-config --variable=libdir CycloneDDS)" "$home/lib"
    CYCLONEDDS_HOME=$home install --no-cache-dir --no-binary cyclonedds "cyclonedds==$release"
}

"${PYTHON:-python3}" -m venv .venv
install --only-binary :all: --requirement requirements.txt
rm -rf build # setuptools would install what an earlier bundle left there
install --no-deps --force-reinstall .
for extra in "$@"; do
    case $extra in
    dds) install --only-binary :all: "cyclonedds>=0.10.2" 2>/dev/null || build_cyclonedds ;;
    mocap) install "motioncapture>=1.0" ;;
    esac
done
echo "Installed. In the lab file, set: ssh_command = \"$PWD/.venv/bin/mirrorrig\""
