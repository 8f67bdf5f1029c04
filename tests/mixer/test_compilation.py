import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import reference_mixer
from tests.mixer.scenes import pinned_digest
from tests.mixer.support import python

DIGEST = "69954fc4a72ce5fe43b5cbd38818ad20e132cbc523942f174a8a236b0361687b"
ROOT = Path(__file__).parents[2]
PRINT_DIGEST = "from tests.mixer.scenes import pinned_digest; print(pinned_digest())"


def test_the_pinned_scene():
    """test_scenes.py holds this scene to the model."""
    assert pinned_digest() == DIGEST


def test_a_generic_cpu_gives_the_same_bits_and_two_processes_can_share_a_cold_cache(tmp_path):
    def generic(**environment):
        return python(
            "-c", PRINT_DIGEST, cwd=ROOT, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=tmp_path, **environment
        )

    with ThreadPoolExecutor() as pool:
        for cold in [pool.submit(generic) for _ in range(2)]:
            assert cold.result().stdout.split() == [DIGEST], cold.result().stderr
    warm = generic(NUMBA_DEBUG_CACHE=1).stdout
    assert "data loaded" in warm and "saved" not in warm and warm.split()[-1] == DIGEST


def test_an_install_where_no_cache_can_be_written(tmp_path):
    # A file in place of each folder stops root too, which permissions would not.
    package = tmp_path / "reference_mixer"
    shutil.copytree(
        Path(reference_mixer.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    (blocked := package / "engine" / "__pycache__").touch()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    code = f"import reference_mixer, sys; sys.path.append({str(ROOT)!r}); {PRINT_DIGEST}"
    result = python("-c", code + "; print(reference_mixer.__file__)", cwd=tmp_path, **folders)
    assert result.stdout.splitlines() == [DIGEST, str(package / "__init__.py")], result.stderr
    assert not list(tmp_path.rglob("*.nbi"))


def test_sounds_in_memory_need_no_audio_library():
    result = python(
        "-c",
        f"{PRINT_DIGEST}; import sys; print({{'soundfile', 'sounddevice'}} & set(sys.modules))",
        cwd=ROOT,
    )
    assert result.stdout.split() == [DIGEST, "set()"]
