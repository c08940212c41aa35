"""Format rule set sizes and verification results as text."""

from rulepress._utils.exceptions import format_count, format_list
lazy from rulepress.evaluation.results import VerificationResult
lazy from rulepress.rules.generalization import Generalization
lazy from rulepress.rules.ruleset import RuleSet


def format_size(rules: RuleSet) -> str:
    return f"{format_count(rules.symbols, 'symbol')}, {rules.format_size()}"


def format_generalization(generalization: Generalization) -> str:
    states = format_count(generalization.held_out_states, "held-out state")
    constant_share = f"{generalization.constant_value_share:.1%}"
    if not generalization.has_structure:
        return (
            "No structure found: no list does better than the best constant action, "
            f"which keeps {constant_share} of the value in {states}."
        )
    return (
        f"In {states}, the list alone keeps {generalization.value_share:.1%} of the value; "
        f"the best constant action keeps {constant_share}."
    )


def format_verification(verification: VerificationResult) -> str:
    if verification.mean_squared_error is None:
        return _format_agreement(verification)
    errors = (
        f"Mean squared error {verification.mean_squared_error:.4g}, "
        f"largest error {verification.max_error:.4g}."
    )
    if verification.subject == "output" and not verification:
        return f"{errors} The actions are approximate."
    if verification.subject == "value" and verification.action_agreement is not None:
        errors += f" The best action agrees in {verification.action_agreement:.2%}."
    return f"{errors} {_format_agreement(verification)}"


def _format_agreement(verification: VerificationResult) -> str:
    if verification:
        return (
            f"Exact: an acceptable {verification.subject} in all "
            f"{format_count(verification.checked, 'state')} checked."
        )
    correct_count = verification.checked - verification.wrong - verification.undecided
    percentage = correct_count * 10_000 // verification.checked / 100  # rounded down, so never 100%
    parts = [
        f"Wrong {verification.subject} in {verification.wrong:,} of "
        f"{format_count(verification.checked, 'state')} ({percentage}% agree)"
    ]
    if verification.undecided:
        decided = f"Right in {correct_count:,} of {format_count(verification.checked, 'state')}"
        parts = [
            f"{decided}, wrong in {verification.wrong:,}, undecided in {verification.undecided:,}"
        ]
    if verification.missing:
        parts.append(f"in {verification.missing:,} the table has no entry for the action")
    if verification.worst_loss:
        parts.append(f"the largest loss in action value is {verification.worst_loss:.4g}")
    return "; ".join(parts) + "."


def format_verification_lines(verification: VerificationResult) -> list[str]:
    lines = [format_verification(verification)]
    for example in verification.counterexamples:
        state = " ".join(
            f"{format_list([name])}={format_list([value])}" for name, value in example.state.items()
        )
        chosen = example.chosen if isinstance(example.chosen, tuple) else (example.chosen,)
        chosen_text = "no action" if example.chosen is None else format_list(chosen)
        lines.append(
            f"  {state}: the rules give {chosen_text}; the table accepts {format_list(example.acceptable)}"
        )
    return lines + (verification.redundancy.format_lines() if verification.redundancy else [])
