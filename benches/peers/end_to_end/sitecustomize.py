"""On the PYTHONPATH of the gateway and of the floor. It starts the tests' fake SDK, and has it keep `Stamps`."""

import os
import runpy
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def install(path: Path) -> None:
    import fake_link
    from stamps import Stamps, place

    # This file hides the fake SDK's own of the same name.
    runpy.run_path(str(Path(fake_link.__file__).with_name("sitecustomize.py")))
    stamps, receive, send = Stamps(path), fake_link.Link.__iter__, fake_link.Link.send

    def stamped_receive(link: Any) -> Iterator[Any]:
        for message in receive(link):
            came_at = time.perf_counter()
            yield message
            # The push is searched only once its callback has returned, so that it does not wait for the search.
            if message[0] == "ticks":
                for code, tick in message[1][1].items():
                    if "is_stop" in tick:
                        stamps.ticks[place(code)] = came_at

    def stamped_send(link: Any, *message: Any) -> None:
        if message[0] == "orderStock":
            stamps.orders[place(message[2]["m_strStockCode"])] = time.perf_counter()
        send(link, *message)

    fake_link.Link.__iter__, fake_link.Link.send = stamped_receive, stamped_send


if "STAMPS" in os.environ:
    install(Path(os.environ["STAMPS"]))
