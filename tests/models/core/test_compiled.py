import subprocess
import sys
from pathlib import Path


def test_importing_the_kernels_under_another_name_is_refused():
    root = Path(__file__).parents[3]
    result = subprocess.run(
        [sys.executable, "-c", "import models.core.compiled"], cwd=root, capture_output=True, text=True
    )
    assert "import this package as mirrorrig.models" in result.stderr
