import subprocess
import sys


def test_without_torch_one_line_says_what_to_install(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from unsweep.cli import main; main()"
    words = ["net", "detect", "beam.fil", "-o", str(tmp_path / "scores.csv")]
    result = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "pip install 'unsweep[neural]'" in result.stderr
