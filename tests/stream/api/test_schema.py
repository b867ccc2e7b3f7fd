import subprocess
import sys

from cellprint_stream.api import access
from cellprint_stream.api.app import create_app
from cellprint_stream.web.server import listen, serving
from tests.support.analytics import NO_NOISE


def test_schemathesis_finds_no_server_error_and_no_undocumented_reply(world, tmp_path, monkeypatch):
    monkeypatch.setattr(access, "PUBLIC_PER_MINUTE", 1_000_000)
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with serving(create_app(world.publish().curator(**NO_NOISE)), listen(0)) as url:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json", "--checks", checks]
        command += ["--header", f"X-API-Key: {world.key()}", "--max-examples", "25", "--seed", "1", "--no-color"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "7/7" in done.stdout, done.stdout + done.stderr
