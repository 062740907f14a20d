"""Runs qmlcli and its peers, each in its own process, checks that their answers agree, and prints the ratios."""

from typing import Annotated

import typer

from benchmarks.harness import FASTEST, OURS, Timing, Workload, disagreement, time_apart, workloads


def main(
    words: Annotated[
        list[str] | None, typer.Argument(help="Run only the workloads whose name has one of these.")
    ] = None,
    timeout: Annotated[float, typer.Option(help="Seconds allowed to each contender.")] = 600,
) -> None:
    chosen = [each for name, each in workloads().items() if not words or any(word in name for word in words)]
    agreements = [_report(workload, timeout) for workload in chosen]
    raise typer.Exit(0 if agreements and all(agreements) else 1)


def _report(workload: Workload, timeout: float) -> bool:
    """Whether all answers agree."""
    print(workload.name, flush=True)
    results = {name: time_apart(workload, name, timeout) for name in workload.contenders}
    ours, ratios, agree = results[OURS], {}, True
    for name, result in results.items():
        if isinstance(result, str) or isinstance(ours, str):
            print(f"  {name:<28} {result if isinstance(result, str) else _duration(result)}")
        elif name == OURS:
            print(f"  {name:<28} {_duration(result)}")
        else:
            ratios[name], remarks = result.seconds / ours.seconds, ""
            if workload.tolerance is None:
                remarks = "  (another job, so no answers to compare)"
            elif not (gap := disagreement(ours, result)) <= workload.tolerance:
                agree, remarks = False, f"  ANSWERS DIFFER by {gap:.2g}"
            remarks += f"  (from 1/{workload.scaled[name]:.3g} of the job)" if name in workload.scaled else ""
            print(f"  {name:<28} {_duration(result)} {ratios[name]:>10,.2f}×{remarks}")
    if ratios:
        ratios[FASTEST] = min(ratios.values())
    for peer, target in workload.targets.items():
        verdict = "not measured" if peer not in ratios else "met" if ratios[peer] >= target else "MISSED"
        print(f"  target: {target:g}× {peer}: {verdict}", flush=True)
    return agree and isinstance(ours, Timing)


def _duration(timing: Timing) -> str:
    return f"{timing.seconds:>10.3f} s " if timing.seconds >= 1 else f"{1000 * timing.seconds:>10.3f} ms"


typer.run(main)
