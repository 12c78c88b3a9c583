"""python -m benchmarks.service.many_models [COUNT]: what a model for each customer costs a server, on Linux."""

import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.service.load import running
from tests.examples import clicks
from tests.processes import Broker, Service


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main(count: int = 10_000) -> None:
    rows = [row | {"x": row["x"] | {f"c{k}": f"v{n * k % 7}" for k in range(12)}} for n, row in enumerate(clicks(200))]
    with running(Broker) as broker, running(Service, "--redis", broker.url) as service:

        def status(field: str) -> int:
            return int(Path(f"/proc/{service.process.pid}/status").read_text().split(f"{field}:")[1].split()[0])

        service.learn("default", rows)
        alone, memory = timed(service.restart), status("VmRSS")
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda n: service.learn(f"customer{n}", rows[n % 100 :][:100]), range(count)))
        disk = sum(path.stat().st_blocks for path in service.data.rglob("*")) / 2
        print(f"{count:,} models of 100 rows: {(status('VmRSS') - memory) / count:.0f} kB of memory each")
        print(f"{disk / count:.0f} kB of disk each")
        print(f"{status('Threads')} threads and {len(broker.client.client_list()) - 1} Redis connections")
        print(f"a restart after kill -9: {timed(service.restart):.1f} s, and {alone:.1f} s with one model")
        for route in ("/models", "/models?limit=100", "/metrics", '/predict?model=customer7&x={"age":31}'):
            print(f"GET {route}: {1000 * timed(lambda route=route: service.http.get(route).raise_for_status()):.0f} ms")
        broker.client.xadd("passonce:learn:customer8", {"data": json.dumps(rows[0])})
        print(f"an idle model's stream is read in {timed(lambda: service.reach('customer8', 101)):.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
