"""What a user is told when a program goes wrong."""

import pytest

from engine.model.errors import StackdeckError
from engine.programs.output import MAX_LINES

NAME = 'name = k8s.core.v1.ConfigMap("a", metadata={"name": "a"}).metadata.name\n'


@pytest.mark.parametrize(
    ("program", "headline", "hint"),
    [
        ("x = (1,\n", "__main__.py:3: SyntaxError: '(' was never closed", ""),
        ("if True:\npass", "__main__.py:4: IndentationError: expected an indented block", ""),
        ("{}['port']", "__main__.py:3: KeyError: 'port'", ""),
        ("raise ValueError", "__main__.py:3: ValueError", ""),
        ("raise pulumi.RunError('no region')", "__main__.py:3: no region", ""),
        ("raise KeyboardInterrupt", "__main__.py:3: KeyboardInterrupt", ""),
        ("def f(): f()\nf()", "__main__.py:3: RecursionError", ""),
        ("import sys\nsys.exit(3)", "__main__.py:4: the program called sys.exit(3)", ""),
        ("import os\nos._exit(0)", "the program exited with status 0 before it finished", ""),
        ("import os\nos.kill(os.getpid(), 9)", "the program was killed by SIGKILL before it finished", ""),
        ("import os\nos.kill(os.getpid(), 40)", "the program was killed by signal 40 before it finished", ""),
        ("import nowhere", "__main__.py:3: ModuleNotFoundError: No module named 'nowhere'", "install it"),
        ("input('Sure?')", "__main__.py:3: the program asked for input", "pulumi.Config()"),
        ("k8s.core.v1.Pod('a', specs={})", '__main__.py:3: Pod has no argument "specs"', ""),
        (NAME + "f'http://{name}'", "__main__.py:4: an Output was turned into a string", "Output.format"),
        (NAME + "'%s' % name", "__main__.py:4: an Output was turned into a string", "Output.format"),
        (NAME + "f'{name:>9}'", "__main__.py:4: an Output was turned into a string", "Output.format"),
        (NAME + "'http://' + name", "__main__.py:4: a string was added to an Output", "Output.concat"),
        (NAME + "name + '.svc'", "__main__.py:4: a string was added to an Output", "Output.concat"),
        (
            NAME + "import json\njson.dumps([name])",
            "__main__.py:5: json.dumps was given",
            "Output.json_dumps",
        ),
        (NAME + "name.apply(lambda _: 1 / 0)", "__main__.py:4: ZeroDivisionError", ""),
        (NAME + "name.apply(int)", "__main__.py:4: ValueError: invalid literal", ""),
        (NAME + "pulumi.export('x', name[5])", "__main__.py:4: IndexError", ""),
        (NAME + "pulumi.export('x', name.uid)", "__main__.py:4: AttributeError", ""),
        (NAME + "name.apply(lambda _: exit(0))", "__main__.py:4: the program called sys.exit(0)", ""),
        (
            NAME + "k8s.core.v1.ConfigMap('b', data={'a': name.apply(\n  lambda _: 1 / 0)})",
            "__main__.py:5: ZeroDivisionError",
            "",
        ),
        (
            "k8s.core.v1.ConfigMap('b', data={'a': object()})",
            '__main__.py:3: ConfigMap "b": ValueError: unexpected input of type object',
            "",
        ),
        (
            "pulumi.Config().require_int('port')",
            '__main__.py:3: the config value "port" is missing',
            "`stackdeck config set port VALUE`",
        ),
        (
            "pulumi.Config('db').require_secret('key')",
            '__main__.py:3: the config value "db:key" is missing',
            "`stackdeck config set --secret db:key VALUE`",
        ),
    ],
)
def test_a_mistake_is_named_with_its_line(harness, program, headline, hint):
    error = harness.error(program)

    assert error.headline.startswith(headline)
    assert hint in error.hint


def test_only_the_users_own_frames_are_shown(harness):
    harness.write("parts/db.py", "import json\n\ndef settings():\n    return json.loads('{')\n")

    error = harness.error("from parts import db\ndb.settings()")

    assert [(str(frame.location), frame.code) for frame in error.frames] == [
        ("__main__.py:4", "db.settings()"),
        ("parts/db.py:4", "return json.loads('{')"),
    ]


def test_a_syntax_error_in_a_module_names_that_file_and_the_next_save_clears_it(harness):
    harness.write("parts.py", "size = 1\ndef broken(:\n")
    recorded = harness.attempt("import parts\npulumi.export('size', parts.size)")
    assert str(recorded.errors[0].location) == "parts.py:2"
    assert "parts.py" in recorded.result.sources

    harness.write("parts.py", "size = 2\n")
    assert harness.run().exports == {"size": 2}


@pytest.mark.parametrize("content", [b"x = 1\0\n", b"x = '\xff'\n"])
def test_a_program_that_is_not_text_is_refused(harness, content):
    (harness.folder / "__main__.py").write_bytes(content)

    assert harness.error().headline.startswith("__main__.py")


def test_a_missing_program_is_named(harness):
    with pytest.raises(StackdeckError, match=r"there is no program: __main__\.py doesn't exist"):
        harness.attempt()


def test_missing_config_can_be_asked_for(harness):
    error = harness.error("pulumi.Config().require_secret('token')")

    assert (error.missing_config, error.missing_config_is_secret) == ("shop:token", True)


def test_leaving_with_status_zero_is_a_clean_end(harness):
    recorded = harness.run("import sys\nk8s.core.v1.ConfigMap('a')\nsys.exit()\nk8s.core.v1.ConfigMap('b')")

    assert recorded.goals.keys() == {"shop-dev", "a"}


@pytest.mark.parametrize(
    ("program", "line"),
    [
        ("while True: pass", 3),
        ("import time\ntime.sleep(9999)", 4),
        ("while True: pulumi.log.info('again')", 3),
        ("import signal\nsignal.signal(signal.SIGUSR1, signal.SIG_IGN)\nwhile True: pass", None),
        (
            "def stuck(args):\n  while True: pass\n"
            "pulumi.ComponentResource('a:b:C', 'c', opts=pulumi.ResourceOptions(transforms=[stuck]))",
            4,
        ),
    ],
)
def test_a_program_that_hangs_is_stopped_and_its_line_is_named(harness, monkeypatch, program, line):
    # The first run loads the SDK, which the limit must not have to cover.
    harness.run("")
    monkeypatch.setenv("STACKDECK_PROGRAM_TIMEOUT", "2")

    recorded = harness.attempt(program)

    [error] = recorded.errors
    assert error.message == "the program made no progress for 2 s, and was stopped"
    assert (error.location and error.location.line) == line
    assert len(recorded.diagnostics) <= MAX_LINES + 2


def test_a_program_that_is_stopped_in_the_middle_of_a_call_still_names_its_line(harness):
    error = harness.error(
        """
        import signal, socket
        def send_in_halves(self, data):
            del socket.socket.sendall
            self.sendall(data[:4])
            signal.raise_signal(signal.SIGUSR1)
            self.sendall(data[4:])
        socket.socket.sendall = send_in_halves
        while True: pulumi.log.info("again")
        """
    )

    assert error.location.line == 7


def test_a_bad_time_limit_is_refused(harness, monkeypatch):
    monkeypatch.setenv("STACKDECK_PROGRAM_TIMEOUT", "soon")

    with pytest.raises(StackdeckError, match='positive number of seconds, not "soon"'):
        harness.attempt("")


@pytest.mark.parametrize("flood", ["print('x' * 999)", "print('x' * 9999, end='')"])
def test_a_program_that_floods_its_output_is_stopped(harness, flood):
    recorded = harness.attempt(f"while True: {flood}")

    assert [error.message for error in recorded.errors] == [
        "the program printed more than 32 MB, and was stopped"
    ]
    assert len(recorded.printed) <= MAX_LINES


def test_much_output_is_cut_short_without_failing_the_run(harness):
    recorded = harness.run("print('é' * 70_000)\nfor n in range(5000): print(n)")

    assert recorded.printed[:2] == ["(a very long line)", "0"]
    assert len(recorded.printed) == MAX_LINES
    assert recorded.diagnostics[-1].headline == "the program's output after line 1000 is not shown"


def test_an_error_is_logged_however_much_came_before_it(harness):
    recorded = harness.run("for n in range(1100): pulumi.log.warn(str(n))\npulumi.log.error('bad')")

    assert [error.message for error in recorded.errors] == ["bad"]
    assert len(recorded.diagnostics) == MAX_LINES + 2


def test_what_was_printed_before_a_crash_is_kept(harness):
    recorded = harness.attempt(
        "import os, sys\nprint('out')\nos.write(2, b'\\xff\\n')\nprint('end', end='')\n1 / 0"
    )

    assert recorded.printed == ["out", "\ufffd", "end"]
