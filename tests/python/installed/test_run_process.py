"""To its caller, gov run is as its command would be: arguments, signals and the exit status."""

import fcntl
import os
import signal
import subprocess
import termios
from pathlib import Path

import pytest

# Prints each signal as it comes. The last has a high number, so it is taken after any other.
LISTENER = """
import os, signal, sys
if sys.argv[1:]:
    os.setsid()
heard = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGRTMIN, signal.SIGRTMAX}
signal.pthread_sigmask(signal.SIG_BLOCK, heard)
print("ready", flush=True)
while (number := signal.sigwait(heard)) != signal.SIGRTMAX:
    print(int(number), flush=True)
"""


@pytest.fixture
def start(environment):
    started = []

    def start(*arguments, **options):
        command = ["gov", "run", "--", "python", "-c", LISTENER, *arguments]
        options |= {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
        started.append(subprocess.Popen(command, env=environment, **options))
        assert started[-1].stdout.readline() == "ready\n"
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def rest_heard_by(process):
    process.send_signal(signal.SIGRTMAX)
    output, _ = process.communicate(timeout=60)
    assert process.returncode == 0
    return [int(line) for line in output.split()]


def test_the_command_gets_its_arguments_as_typed(call):
    words = ["--limit", "--", "", "[a,b]", "-h", "run", "++"]
    assert call("gov", "run", "--", "printf", "%s\n", *words).stdout.splitlines() == words


@pytest.mark.parametrize(
    ("script", "status"),
    [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", -15), ("kill -KILL $$", -9)],
)
def test_the_exit_status_or_fatal_signal_is_the_commands(call, script, status):
    assert call("gov", "run", "--", "sh", "-c", script).returncode == status


def test_a_command_that_cannot_start_is_named(call):
    Path("plain").touch()
    missing, plain = call("gov", "run", "--", "no-such"), call("gov", "run", "--", "./plain")
    assert (missing.returncode, plain.returncode, call("gov", "run").returncode) == (127, 126, 2)
    assert missing.stderr == 'gov: cannot run "no-such": No such file or directory\n'


def test_the_command_blocks_and_ignores_what_it_would_have(call):
    ignoring = ["env", "--ignore-signal=HUP,CHLD", "--block-signal=USR2"]
    show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    done = call(*ignoring, "gov", "run", "--", *show)
    assert (done.returncode, done.stdout) == (0, call(*ignoring, *show).stdout)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_to_gov_run_is_passed_on(start, number):
    process = start()
    process.send_signal(number)
    assert rest_heard_by(process) == [number]


# Two real-time signals never merge into one, so these would show a second delivery.
@pytest.mark.parametrize("arguments", [[], ["in a group of its own"]])
def test_a_signal_to_the_group_arrives_once(start, arguments):
    process = start(*arguments)
    os.killpg(process.pid, signal.SIGRTMIN)
    process.send_signal(signal.SIGRTMIN)
    assert rest_heard_by(process) == [signal.SIGRTMIN] * 2


def test_ctrl_c_arrives_once(start):
    keyboard, terminal = os.openpty()
    process = start(preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0))
    # gov run is held back until the command has taken the signal, so that a second cannot merge.
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    os.write(keyboard, b"\x03")
    assert int(process.stdout.readline()) == signal.SIGINT
    process.send_signal(signal.SIGCONT)
    assert rest_heard_by(process) == []
    os.close(keyboard)
    os.close(terminal)


def test_nothing_outlives_a_gov_run_that_is_killed(start):
    process = start()
    process.kill()
    assert process.communicate(timeout=60)[0] == ""  # each process has closed the pipe
