"""The queue of peers.rs in SimPy. Prints requests per CPU-second."""

import random
import time
from collections.abc import Generator

import simpy

SERVERS = 16
RATE = 12.8
REQUESTS = 50_000

Process = Generator[simpy.Event, object, None]


def visit(world: simpy.Environment, servers: simpy.Resource) -> Process:
    with servers.request() as turn:
        yield turn
        yield world.timeout(random.expovariate(1.0))


def arrive(world: simpy.Environment, servers: simpy.Resource) -> Process:
    for _ in range(REQUESTS):
        world.process(visit(world, servers))
        yield world.timeout(random.expovariate(RATE))


def main() -> None:
    random.seed(1)
    world = simpy.Environment()
    world.process(arrive(world, simpy.Resource(world, SERVERS)))
    start = time.process_time()
    world.run()
    print(REQUESTS / (time.process_time() - start))


if __name__ == "__main__":
    main()
