"""What the shell is offered, asked for as typer's scripts ask."""

import os
import socket
import subprocess
import sys

import pytest

from engine.cli import completion
from engine.cli.main import app
from tests.commands import save
from tests.places import ROOT
from tests.world import World

ODD = ["web-$(id)", "web-*", "web a", "web-\x1b[2J", "web-'b", "web-c\nd", "--all"]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    world = World(())
    world.set("web", replicas=1)
    world.pool("worker")
    world.running("web-a", 1, of="web")
    for name in ("web-gone", *ODD):
        world.machine(name)
    world.gone("Machine", "web-gone")
    return save(world, tmp_path_factory.mktemp("log") / "log:1.jsonl")


@pytest.fixture
def offered(monkeypatch, capfd):
    monkeypatch.setattr(completion, "LOOKUP_TIMEOUT", 60)

    def ask(*words):
        monkeypatch.setenv("_MACHINELOG_COMPLETE", "complete_bash")
        monkeypatch.setenv("COMP_WORDS", "\n".join(["machinelog", *map(str, words)]))
        monkeypatch.setenv("COMP_CWORD", str(len(words)))
        with pytest.raises(SystemExit):
            app(prog_name="machinelog")
        said = capfd.readouterr()
        assert said.err == ""
        return said.out.split()

    return ask


def test_each_command_is_offered_the_names_that_it_takes_and_no_odd_one(offered, log):
    assert offered("status", "-f", log, "") == ["worker"]
    assert offered("rollout", "status", "-f", log, "") == ["web"]
    assert offered("diagram", "-f", log, "--machine", "") == ["web", "web-a"]
    assert offered("diagnose", "-f", log, "we") == ["web", "web-a"]
    assert offered("diagnose", "-f", log, "i-") == ["i-1"]
    assert offered("replay", "-f", log, "we") == ["web", "web-a", "web-gone"]
    assert offered("why", "-f", log, "web-g") == ["web-gone"]


def test_the_source_may_be_in_the_environment_or_start_with_a_tilde(offered, log, monkeypatch):
    monkeypatch.setenv("HOME", str(log.parent))
    assert offered("status", "-f", f"~/{log.name}", "") == ["worker"]
    monkeypatch.setenv("MACHINELOG_FILE", str(log))
    assert offered("status", "") == ["worker"]


def test_a_source_that_fails_gives_silence_and_no_server_is_started(offered, tmp_path):
    (tmp_path / "jetstream").mkdir()
    (tmp_path / "broken").write_text("{")
    for flags in ([], ["-f", tmp_path / "broken"], ["-f", "-"], ["--data-dir", tmp_path]):
        assert offered("diagnose", *flags, "") == []
    assert offered("rollout", "start", "") == []
    assert {file.name for file in tmp_path.iterdir()} == {"jetstream", "broken"}


def test_a_server_that_says_nothing_is_given_up_on(offered, monkeypatch):
    monkeypatch.setattr(completion, "LOOKUP_TIMEOUT", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        assert offered("diagnose", "--nats", f"127.0.0.1:{mute.getsockname()[1]}", "") == []


def test_bash_gets_names_although_it_splits_words_at_colons_and_equals_signs(log):
    script = """
        source <(_MACHINELOG_COMPLETE=source_bash machinelog)
        COMP_WORDS=(machinelog status --file = "${1%:*}" : "${1##*:}" wo) COMP_CWORD=7
        _machinelog_completion machinelog
        echo "${COMPREPLY[@]}"
    """
    command = log.with_name("machinelog")
    command.write_text(
        f"#!{sys.executable}\nfrom engine.cli import completion, main\n"
        "completion.LOOKUP_TIMEOUT = 60\nmain.main()"
    )
    command.chmod(0o700)
    env = os.environ | {"PATH": f"{log.parent}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
    done = subprocess.run(["bash", "-c", script, "-", log], env=env, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("worker\n", "")
