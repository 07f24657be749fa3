"""Files between Rust and the real NumPy and safetensors, and what needs a process of its own."""

import io
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal
from tenshape_example import probes

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def python(code, *arguments):
    return [sys.executable, "-c", f"import sys, numpy as np\nfrom tenshape_example import probes\n{code}", *arguments]


def test_python_loads_what_rust_saves(array, tmp_path):
    path, named = tmp_path / "naïve café", {"é/x": array, "empty": np.zeros((0, 2), "u1")}
    probes.save_npy(path, array)
    assert_array_equal(np.load(path), array, strict=True)

    archives = []
    # safetensors has no such dtype.
    if array.dtype != "complex128":
        probes.save_safetensors(path, named)
        archives.append(safetensors.numpy.load_file(path))
    for compressed in False, True:
        probes.save_npz(path, named, compressed)
        with np.load(path) as archive:
            archives.append(dict(archive))
    for archive in archives:
        assert archive.keys() == named.keys()
        for name, expected in named.items():
            assert_array_equal(archive[name], expected, strict=True)


@pytest.mark.parametrize("byte_order", "<>")
def test_rust_loads_what_numpy_saves(array, byte_order, tmp_path):
    stored = array.astype(array.dtype.newbyteorder(byte_order))
    np.save(tmp_path / "naïve café.npy", stored.T)
    assert_array_equal(probes.load_npy(tmp_path / "naïve café.npy"), array.T, strict=True)
    np.savez_compressed(tmp_path / "x.npz", é=stored)
    assert_array_equal(probes.load_archive(tmp_path / "x.npz")["é"].take(), array, strict=True)


def test_every_descr_loads_as_in_numpy(tmp_path: Path) -> None:
    sized = [kind + size for kind in "biufc" for size in ("1", "2", "4", "8", "04", "16")]
    codes = [order + code for order in ("", "<", ">", "=", "|") for code in [*np.typecodes["All"], *sized]]
    path, loaded = tmp_path / "x.npy", 0
    for descr in codes + [name for name in np.sctypeDict if name != "a"]:
        with path.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": (2,)})
            file.write(bytes(range(1, 65)))
        try:
            expected = np.load(path)
        except (TypeError, ValueError):
            expected = None
        if expected is not None and expected.dtype.kind in "biufc" and expected.real.itemsize <= 8:
            found = probes.load_npy(path)
            assert found.tolist() == expected.tolist(), descr
            assert found.dtype == expected.dtype.newbyteorder("=") or expected.dtype.kind in "iu", descr
            loaded += 1
        else:
            with pytest.raises(TypeError, match=r"cannot hold|object array"):
                probes.load_npy(path)
    assert loaded > 150


@linux_only
def test_one_safetensor_is_read_without_the_rest(tmp_path):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    path = tmp_path / "x.safetensors"
    safetensors.numpy.save_file({"a": np.ones(5_000_000), "b": np.arange(3.0), "c": np.ones(5_000_000)}, path)
    before = bytes_read()
    assert probes.load_one_safetensor(path, "b").tolist() == [0, 1, 2]
    assert bytes_read() - before < 10_000


@pytest.mark.parametrize(
    "save",
    ["save_npy(path, huge)", "save_npz(path, {'x': huge}, False)", "save_safetensors(path, {'x': huge})"],
)
def test_a_killed_or_failed_save_leaves_the_old_file(save, tmp_path):
    path = tmp_path / "x"
    path.write_bytes(b"old")
    code = f"path, huge = sys.argv[1], np.broadcast_to(1.0, 10**9)\nprobes.{save}"
    if sys.platform == "linux":
        full_disk = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))\n"
        errors = subprocess.run(python(full_disk + code, path), capture_output=True, text=True, timeout=60).stderr
        assert f"{path}: " in errors and "File too large" in errors and errors.startswith("Traceback")
        assert list(tmp_path.iterdir()) == [path]

    with subprocess.Popen(python(code, path)) as process:
        while process.poll() is None and not any(file.stat().st_size > 10**6 for file in tmp_path.iterdir()):
            time.sleep(0.001)
        assert process.poll() is None
        process.kill()
    assert path.read_bytes() == b"old"


def npy_header(length):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": (length,)})
    return header.getvalue()


def write_npz(path, length, megabytes, claimed=None):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("x.npy", "w") as member:
            member.writelines([npy_header(length)] + [bytes(10**6)] * megabytes)
        if claimed:
            archive.filelist[0].file_size = claimed


@linux_only
def test_hostile_files_under_caps_on_memory_and_time(tmp_path):
    (tmp_path / "shape.npy").write_bytes(npy_header(10**10))
    (tmp_path / "header.npy").write_bytes(b"\x93NUMPY\x02\x00\xff\xff\xff\xff")
    (tmp_path / "header.safetensors").write_bytes((2**40).to_bytes(8, "little") + b"{}")
    write_npz(tmp_path / "bomb.npz", 300 * 10**6, 300)
    write_npz(tmp_path / "shape.npz", 10**10, 0)
    write_npz(tmp_path / "member.npz", 10**8, 0, claimed=10**8 + 128)
    write_npz(tmp_path / "overrun.npz", 10, 50, claimed=138)
    causes = {
        "shape.npy": "needs 10000000000 bytes",
        "header.npy": "above the limit of 10000",
        "header.safetensors": "above the limit of 16777216",
        "bomb.npz": "above the limit of 268435456",
        "shape.npz": "needs 10000000000 bytes",
        "member.npz": "more than the file can hold",
        "overrun.npz": "damaged",
    }
    code = """
import os, resource, time
room = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE") + (16 << 20)
resource.setrlimit(resource.RLIMIT_AS, (room, room))
start = time.process_time()
for name in sys.argv[1:]:
    try:
        (probes.load_npy if name.endswith("npy") else probes.load_archive)(name)
    except ValueError as error:
        print(error)
assert time.process_time() - start < 1
"""
    done = subprocess.run(python(code, *causes), cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    for message, (name, cause) in zip(done.stdout.splitlines(), causes.items(), strict=True):
        assert name in message and cause in message
