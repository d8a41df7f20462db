"""Signals reach a command whose event loop is asleep."""

import asyncio
import signal
import threading

from tui.signals import on_signals, run_loop


def test_a_signal_that_doesnt_interrupt_the_loops_sleep_is_handled():
    handled = threading.Event()

    def signal_this_thread():
        # The pause lets the loop fall asleep first.
        handled.wait(0.1)
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
        return handled.wait(20)

    async def work():
        with on_signals(handled.set, signal.SIGUSR1):
            return await asyncio.to_thread(signal_this_thread)

    assert run_loop(work())
