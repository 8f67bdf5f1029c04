"""The kinds of sink that some checks do not apply to."""

from conformance.findings import Finding, NotApplicable, Passed
from reports.model import SinkFacts


def host_pump(facts: SinkFacts) -> Finding | None:
    return NotApplicable("It applies to SINK_THREAD sinks.") if facts.schedule == "HOST_PUMP" else None


def renders_on_main(facts: SinkFacts) -> Finding | None:
    message = "A HOST_PUMP sink renders on the main thread, so there is no other thread to share a lock with."
    return Passed(message) if facts.schedule == "HOST_PUMP" else None


def sink_thread(facts: SinkFacts) -> Finding | None:
    return NotApplicable("It applies to HOST_PUMP sinks.") if facts.schedule == "SINK_THREAD" else None


def offline(facts: SinkFacts) -> Finding | None:
    return NotApplicable("An offline sink is not paced by a clock.") if facts.offline else None


def no_page(facts: SinkFacts) -> Finding | None:
    return None if facts.page else NotApplicable("The sink's constructor takes no page.")
