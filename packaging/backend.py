"""Makes the wheel: as pip's build backend, or as `backend.py PREFIX FOLDER` from an installation."""

import base64
import hashlib
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = "ferrule_opencl"
REGISTERED = "libferrule-pyopencl.so"


def version() -> str:
    versions: list[str] = re.findall(r'^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.M)
    return versions[0]


def metadata() -> str:
    return (
        "Metadata-Version: 2.4\n"
        "Name: ferrule-opencl\n"
        f"Version: {version()}\n"
        "Summary: An OpenCL driver for CPUs and NVIDIA GPUs\n"
        "License-Expression: MIT OR Apache-2.0\n"
    )


def record(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def platform_tag(programs: list[bytes]) -> str:
    """The programs need nothing but the C library, whose versions their ELF files name."""
    minors = [int(minor) for it in programs for minor in re.findall(rb"\0GLIBC_2\.(\d+)", it)]
    machine = {62: "x86_64", 183: "aarch64"}[programs[0][18]]
    return f"py3-none-manylinux_2_{max(minors)}_{machine}"


def pack(prefix: Path, folder: Path) -> str:
    tag = platform_tag([path.read_bytes() for path in (prefix / "lib/ferrule").glob("*ferrule*")])
    info = f"{PACKAGE}-{version()}.dist-info"
    programs = {
        f"{PACKAGE}/{path.name}": path for path in (prefix / "lib/ferrule").glob("*ferrule*")
    }
    # A copy of its own for PyOpenCL, so that `ferrule run` can hide it.
    programs[f"{PACKAGE}/{REGISTERED}"] = programs[f"{PACKAGE}/libferrule.so"]
    paths = {
        **programs,
        f"{PACKAGE}/__init__.py": ROOT / "packaging" / PACKAGE / "__init__.py",
        **{f"{info}/licenses/{path.name}": path for path in prefix.glob("share/doc/ferrule/*")},
    }
    texts = {
        # The loader in PyOpenCL's wheel lies in this folder and reads it; dlopen expands $ORIGIN.
        "pyopencl/.libs/ferrule.icd": f"$ORIGIN/../../{PACKAGE}/{REGISTERED}\n",
        f"{info}/METADATA": metadata(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: ferrule\nRoot-Is-Purelib: false\nTag: {tag}\n",
        f"{info}/entry_points.txt": f"[console_scripts]\nferrule = {PACKAGE}:main\n",
    }
    files = {name: path.read_bytes() for name, path in sorted(paths.items())}
    files |= {name: text.encode() for name, text in texts.items()}
    records = "".join(record(name, data) for name, data in files.items())
    files[f"{info}/RECORD"] = f"{records}{info}/RECORD,,\n".encode()

    wheel = f"{PACKAGE}-{version()}-{tag}.whl"
    with zipfile.ZipFile(folder / wheel, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name in programs else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    with tempfile.TemporaryDirectory() as prefix:
        # pip hides a build's output, so it must not install system packages or ask for a password.
        command = ["cargo", "xtask", "--no-system-packages", "install", "--prefix", prefix]
        subprocess.run(command, cwd=ROOT, check=True)
        return pack(Path(prefix), Path(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"{PACKAGE}-{version()}"
    archive = Path(sdist_directory, f"{name}.tar.gz").resolve()
    extra = f"--add-virtual-file={name}/PKG-INFO:{metadata()}"
    command = ["git", "archive", f"--prefix={name}/", extra, f"--output={archive}", "HEAD"]
    subprocess.run(command, cwd=ROOT, check=True)
    return archive.name


if __name__ == "__main__":
    pack(Path(sys.argv[1]), Path(sys.argv[2]))
