"""Ctrl-C. Each test has a process of its own, and waits for what would never end."""

import subprocess
import textwrap
from pathlib import Path

from support import run_python

PRELUDE = """
import asyncio, os, signal, sys, threading, time
import pytest

def press_ctrl_c_soon():
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()

def stalled_sum():
    global tenon, sim
    import tenon
    from support import Simulator
    tenon.set_device("sim:0")
    sim, x = Simulator(tenon.device()), tenon.ones(2)
    x.tolist()  # It imports NumPy, which an interrupt would spoil.
    sim.stall(tenon.current_stream(), sim.UNTIL_RESUMED)
    return x + x

def interrupt(wait, error=KeyboardInterrupt):
    with pytest.raises(error) as raised:
        press_ctrl_c_soon()
        wait()
    assert raised.value.__context__ is None

signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background has none.
signal.alarm(60)
"""

# The preprocessor needs years for it.
ENDLESS = "#if __INCLUDE_LEVEL__ < 60\n#include __FILE__\n#include __FILE__\n#endif\n"


def run(code: str, *args: str, **environment: str) -> None:
    prelude = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n{PRELUDE}"
    run_python(prelude + textwrap.dedent(code), *args, **environment)


def test_every_wait_ends_and_the_work_goes_on() -> None:
    run("""
        y = stalled_sum()
        stream, start = tenon.current_stream(), tenon.Event(timed=True).record()
        event = tenon.Event(timed=True).record()
        for wait in (stream.synchronize, y.device.synchronize, event.synchronize, y.tolist,
                     lambda: event.seconds_since(start), lambda: y.to("host"),
                     lambda: y.__dlpack__(stream=12345)):
            interrupt(wait)
        threading.Timer(0.1, sim.resume_all).start()  # What was handled ends no later wait.
        assert (y + y).tolist() == [4, 4] and sim.counter("breaches") == 0
    """)


def test_a_programs_own_handler_runs_at_once_and_fails_nothing() -> None:
    run("""
        y, calls = stalled_sum(), []
        signal.signal(signal.SIGINT, lambda *_: sys.exit(3))
        interrupt(y.tolist, SystemExit)

        signal.signal(signal.SIGINT, lambda number, _: (calls.append(number), sim.resume_all()))
        press_ctrl_c_soon()
        assert y.tolist() == [2, 2] and calls == [signal.SIGINT]

        y = stalled_sum()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        press_ctrl_c_soon()
        threading.Timer(0.15, sim.resume_all).start()
        assert y.tolist() == [2, 2] and calls == [signal.SIGINT]

        signal.signal(signal.SIGINT, signal.default_int_handler)
        interrupt(stalled_sum().tolist)
        sim.resume_all()
    """)


def test_another_librarys_call_ends_only_if_the_handler_is_sure_to_raise() -> None:
    run("""
        import ctypes
        stalled_sum()
        core, handle = f"{tenon.get_library_dir()}/libtenon.so.1", tenon.current_stream().handle
        for library in (ctypes.CDLL, ctypes.PyDLL):  # Without the GIL, and with it.
            presser = f"sleep 0.2; kill -INT {os.getpid()}"
            with pytest.raises(KeyboardInterrupt), os.popen(presser):
                library(core).tenon_stream_synchronize(ctypes.c_void_p(handle))

        calls = []
        signal.signal(signal.SIGINT, lambda number, _: calls.append(number))
        press_ctrl_c_soon()
        threading.Timer(0.15, sim.resume_all).start()
        assert ctypes.CDLL(core).tenon_stream_synchronize(ctypes.c_void_p(handle)) == 0
        time.sleep(0.1)
        assert calls == [signal.SIGINT]
    """)


def test_a_busy_wrapped_stream_does_not_hold_up_the_exit() -> None:
    run("""
        y = stalled_sum()
        wrapped = tenon.Stream.wrap(tenon.current_stream().native)
        interrupt(wrapped.synchronize)
        import ctypes
        libc = ctypes.CDLL(None)  # After KeyboardInterrupt, Python skips C's exit handlers.
        libc.on_exit(libc._exit, None)
    """)


def test_asyncio_hears_each_signal_once() -> None:
    run("""
        async def main():
            calls, y = [], stalled_sum()
            asyncio.get_running_loop().add_signal_handler(signal.SIGINT, calls.append, 1)
            press_ctrl_c_soon()
            threading.Timer(0.2, sim.resume_all).start()
            assert y.tolist() == [2, 2]
            while not calls:
                await asyncio.sleep(0.01)
            assert calls == [1]

        asyncio.run(main())
    """)


def test_the_main_thread_is_watched_whoever_imports_or_forks() -> None:
    run("""
        def import_and_fork():
            import tenon
            if os.fork() == 0:
                signal.alarm(60)
                interrupt(stalled_sum().tolist)
                os._exit(7)
            statuses.append(os.waitstatus_to_exitcode(os.wait()[1]))

        statuses, thread = [], threading.Thread(target=import_and_fork)
        thread.start()
        thread.join()
        assert statuses == [7]
        interrupt(stalled_sum().tolist)
        sim.resume_all()
    """)


def test_a_compilation_is_given_up(tmp_path: Path) -> None:
    (tmp_path / "endless.h").write_text(ENDLESS)
    code = """
        import tenon
        device, source = tenon.device("opencl:0"), f'#include "{sys.argv[1]}"'
        interrupt(lambda: tenon.Program(source, device, native=True))
        assert tenon.tensor([1, 2], device=device).tolist() == [1, 2]
        os._exit(0)
    """
    run(code, str(tmp_path / "endless.h"))


def test_a_probe_is_given_up(tmp_path: Path) -> None:
    source = """#include <unistd.h>
        extern "C" int tenon_plugin_entry(const void*, const void**) { for (;;) pause(); }"""
    plugin = tmp_path / "libtenon_hung.so"
    command = ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", str(plugin)]
    subprocess.run(command, input=source, text=True, check=True)
    code = """
        import tenon
        tenon.init()
        interrupt(lambda: tenon.load_plugin(sys.argv[1]))
        assert tenon.ones(2, device="host").tolist() == [1, 1]
    """
    run(code, str(plugin), TENON_PROBE_TIMEOUT_MS="600000")
