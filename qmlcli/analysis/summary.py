"""One run in a few lines of words."""

from collections.abc import Iterator
from typing import Any

from qmlcli.runs.stored import StoredRun
from qmlcli.support.text import counted


def facts(run: StoredRun) -> list[tuple[str, str]]:
    return [*_score_lines(run.metrics), *_detail_lines(run)]


def description(run: StoredRun) -> str:
    settings, qubits = run.settings, run.metrics["model"].get("qubits")
    words = [f"{settings['model.kind']} on {settings.get('dataset.path', settings['dataset.kind']).rsplit(' ', 1)[0]}"]
    if "encoding.kind" in settings:
        words.append(f"{settings['encoding.kind']} encoding")
    if qubits:
        shots = settings.get("backend.shots")
        is_noisy = any(key.startswith("backend.noise") for key in settings)
        how = [run.provenance["backend"].get("device")] * (is_noisy or settings["backend.kind"] == "ibm")
        how += [counted(shots, "shot")] if shots else []
        words += [counted(qubits, "qubit"), f"{settings['backend.kind']} ({', '.join(filter(None, how)) or 'exact'})"]
    return ", ".join(words)


def _score_lines(metrics: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for side in ("train", "test"):
        if side in metrics:
            raw = metrics.get("unmitigated", {}).get(side)
            line = f"{_headline(metrics[side], in_full=True)} on {counted(metrics[side]['rows'], 'row')}"
            yield side, f"{line}; unmitigated {_headline(raw, in_full=False)}" if raw else line
    scored = metrics.get("test", metrics["train"])
    if "majority_accuracy" in scored:
        yield "majority", f"accuracy {scored['majority_accuracy']:.3f} by always naming the commonest class"
    if "baseline_rmse" in scored:
        yield "baseline", f"RMSE {scored['baseline_rmse']:.4g} by always giving the training mean"


def _headline(scores: dict[str, Any], in_full: bool) -> str:
    if "accuracy" in scores:
        low, high = scores["accuracy_interval"]
        return f"accuracy {scores['accuracy']:.3f}" + (f" (95% interval {low:.3f} to {high:.3f})" if in_full else "")
    names = {"r2": "R² {:.3g}", "rmse": "RMSE {:.4g}", "nmi": "NMI {:.4f}", "ari": "ARI {:.4f}"}
    shown = ", ".join(text.format(scores[key]) for key, text in names.items() if scores.get(key) is not None)
    if in_full and "rmse_interval" in scores:
        shown += " (95% interval {:.4g} to {:.4g})".format(*scores["rmse_interval"])
    return shown or "fitted"


def _detail_lines(run: StoredRun) -> Iterator[tuple[str, str]]:
    model, backend = run.metrics["model"], run.provenance["backend"]
    if tuned := run.metrics.get("tuned"):
        yield "tuned", ", ".join(f"{key} = {value}" for key, value in tuned.items())
    if model.get("loss") is not None:
        yield "training", f"loss {model['loss']:.4g} after {counted(model['steps'], 'step')}"
    if "n_support" in model:
        yield "support", counted(sum(model["n_support"]), "vector")
    if "silhouette" in model:
        yield "silhouette", f"{model['silhouette']:.3f}"
    if "explained_variance" in model:
        yield "variance", f"{sum(model['explained_variance']):.1%} explained"
    if "discarded_weight" in backend:
        yield "truncation", f"discarded a weight of at most {backend['discarded_weight']:.2g}"
    if backend.get("shots"):
        spent = f", {backend['qpu_seconds']:g} QPU seconds" if "qpu_seconds" in backend else ""
        yield "cost", f"{counted(backend['circuits'], 'circuit')}, {counted(backend['shots'], 'shot')}{spent}"
    if backend.get("reused_circuits"):
        yield "reused", f"{counted(backend['reused_circuits'], 'circuit')} from an earlier run"
