import hashlib
import shutil
import time
from pathlib import Path

from support.judge import TOPIC, judge_server, scripted_upstream

from scrimp.judge.models.network import Encoder, ModelLoader


def hub_of(folder):
    def respond(path, _):
        file = Path(folder, path.partition("/resolve/main/")[2])
        commit = ("X-Repo-Commit", "a" * 40)
        if not file.is_file():
            return 404, b"", commit, ("X-Error-Code", "EntryNotFound")
        data = file.read_bytes()
        return 200, data, commit, ("ETag", hashlib.sha256(data).hexdigest()), ("Content-Length", len(data))

    return scripted_upstream(respond)


def test_a_model_is_downloaded_with_progress_and_only_once(tmp_path, toy_model):
    def run_and_read_log():
        environment = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "0"}
        with judge_server(tmp_path, SCRIMP_JUDGE_MODEL="someone/toy", **environment) as server:
            assert server.settled()["startup_error"] is None
            assert server.ask("rain", TOPIC)["choice"] == "weather"
            server.process.terminate()
            return server.process.stderr.read()

    with hub_of(toy_model) as hub:
        assert "someone/toy: downloading model.safetensors, 0% of 18 kB" in run_and_read_log()
        hub.seen.clear()
        assert "downloading" not in run_and_read_log()
    assert hub.seen == []


def test_a_model_that_failed_to_load_is_tried_again(tmp_path, toy_model):
    loading = ModelLoader("./late", tmp_path, Encoder, retry_seconds=0)
    assert loading.wait(None) is None
    assert "must hold config.json" in loading.error
    shutil.copytree(toy_model, tmp_path / "late")
    loading.start_if_due()
    while loading.busy:
        time.sleep(0.01)
    assert loading.wait(0) is not None
    assert loading.error == ""
