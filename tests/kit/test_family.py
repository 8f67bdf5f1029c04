import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from conformance.runner import family

SPAWNER = """
import subprocess, time
for count in range(200):
    subprocess.Popen(["sleep", "30"], start_new_session=True)
    if count == 3:
        print(flush=True)
time.sleep(30)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs sleep")
def test_no_child_escapes_by_being_born_during_the_killing(tmp_path):
    with subprocess.Popen([sys.executable, "-c", SPAWNER], cwd=tmp_path, stdout=subprocess.PIPE) as spawner:
        spawner.stdout.readline()
        family.kill(psutil.Process(spawner.pid))
    survivors = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd() == str(tmp_path):
                survivors.append(process)
    assert survivors == []
