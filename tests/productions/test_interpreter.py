"""The kernel's embedding, and users' productions as knowledge."""

import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulepress
from rulepress import Store
from rulepress.api.knowledge import apply_productions
from rulepress.productions.interpreter import Interpreter
from rulepress.productions.kernel import Soar
from rulepress.productions.parser import parse_productions

NEAR = """
# The row before the last.
sp {rows "computes, then joins" (state <s> ^io.input-link.size-y <y>) --> (<s> ^edge (- <y> 2))}
sp {near
   (state <s> ^edge <r> ^io.input-link.box_y <r>)
-->
   (<s> ^near-bottom true)}
"""
ECHO = "sp {echo (state <s> ^io <io>) (<io> ^input-link.x <x> ^output-link <o>) --> (<o> ^x <x>)}"


@pytest.fixture
def table():
    rows = [(size, y) for size in range(4, 12) for y in range(size)]
    q = {(size, y): [1, 2] if y != size - 2 else [2, 1] for size, y in rows}
    return rulepress.Table.from_q(q, feature_names="size_y,box_y", action_names="up,down")


def run_python(program, *arguments, **options):
    command = [sys.executable, "-W", "error", "-c", program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_kernel_opens_no_socket_and_runs_no_settings(tmp_path):
    for directory in ("work", "home"):
        (tmp_path / directory).mkdir()
        (tmp_path / directory / "settings.soar").write_text(f"output log {tmp_path / 'ran'}\n")
    program = """
import os, pathlib, sys
from rulepress.productions.kernel import Soar, require_soar
soar = Soar()
print([p for p in pathlib.Path("/proc/self/fd").iterdir() if p.is_socket() and int(p.name) > 2])
print(os.path.exists("../ran"), os.path.basename(os.getcwd()), "SOAR_HOME" in os.environ)
Kernel = require_soar().Kernel
kernel = Kernel.CreateKernelInCurrentThread(True, Kernel.kSuppressListener)
kernel.CreateAgent("unguarded")
print(os.path.exists("../ran"), flush=True)
os._exit(0)
"""
    result = run_python(
        program, cwd=tmp_path / "work", env=os.environ | {"SOAR_HOME": str(tmp_path / "home")}
    )
    assert result.stdout.split("\n") == ["[]", "False work True", "True", ""]


def test_misuse_does_not_crash():
    def check_echo(first):
        with Soar() as soar:
            soar.execute(ECHO)
            for x in (first, "text", 0.5, 2**70, first):
                soar.set_inputs({"x": x})
                assert soar.run_decision() == {"x": [pytest.approx(x) if x == 2**70 else x]}
        return soar

    with ThreadPoolExecutor(3) as executor:
        closed = [*executor.map(check_echo, range(30))].pop()
    with pytest.raises(rulepress.InputError, match="closed"):
        closed.run_decision()
    Soar().set_inputs({"x": 1})  # never closed
    with Soar() as soar, pytest.raises(rulepress.InputError, match="Soar rejected the command"):
        soar.execute("sp {nonsense")


def test_ctrl_c_still_reaches_python():
    program = """
import signal
from rulepress.productions.kernel import Soar
soar = Soar()
soar.run_decision()
signal.raise_signal(signal.SIGINT)
"""
    result = run_python(program)
    assert (result.returncode, "KeyboardInterrupt" in result.stderr) == (-signal.SIGINT, True)


def test_a_missing_extra_is_named(tmp_path):
    program = (
        "import sys; sys.modules['soar_sml'] = None; from rulepress.cli.main import main; main()"
    )
    for arguments in (["soar", "solve", "levels"], ["knowledge", "add", NEAR]):
        result = run_python(program, *arguments, "--store", tmp_path / "s.db")
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert "needs the soar extra" in result.stderr
    assert not (tmp_path / "s.db").exists()


@pytest.mark.parametrize("method", ["lists", "associations"])
def test_derived_attributes_become_features(cli, table, tmp_path, method):
    store = tmp_path / "s.db"
    assert "sp rows, sp near" in cli("knowledge", "add", NEAR, "--store", store).err
    rules = rulepress.extract(table, method, store=store)
    assert (len(rules), rules.used_names) == (2, {"near-bottom"})
    assert rules.predict({"near-bottom": 1}) == "up"
    with pytest.raises(rulepress.InputError, match="near-bottom"):
        rules.predict({"size_y": 5, "box_y": 3})
    listing = cli("knowledge", "list", "--store", store).out
    assert Store(store).add(listing) == []
    assert cli("knowledge", "remove", "near", "--store", store).code == 0
    assert "near-bottom" not in rulepress.extract(table, store=store).used_names


def test_the_commands_verify_with_derived_features(cli, write, tmp_path):
    rows = [f"{s},{y},{'up' if y == s - 2 else 'down'}" for s in range(4, 12) for y in range(s)]
    path, knowledge = write("\n".join(["size_y,box_y,action", *rows])), write(NEAR, "near.soar")
    result = cli("extract", path, "--knowledge", knowledge)
    assert (result.code, "`near-bottom`" in result.out, "Exact" in result.err) == (0, True, True)
    mining = ["--method", "associations", "--keep", "general", "-o", tmp_path / "m.rules"]
    assert cli("extract", path, *mining).code == 0
    result = cli("rewrite", tmp_path / "m.rules", path, "--knowledge", knowledge)
    assert (result.code, result.out.count("\nif "), "Exact" in result.err) == (0, 2, True)


def test_each_kind_of_derived_feature(table):
    text = """
    sp {half (state <s> ^io.input-link <i>) (<i> ^box_y <y>) --> (<i> ^half (/ <y> 2))}
    sp {low (state <s> ^io.input-link.box_y < 2) --> (<s> ^zone low)}
    sp {top (state <s> ^io.input-link.box_y 0) --> (<s> ^zone top ^interpret <n>) (<n> ^wall.close yes)}
    """
    states = apply_productions(table, text, None).states
    assert states.names[2:] == ["half", "interpret.wall.close", "zone"]
    for row in map(states.get_row, range(len(states))):
        y = row["box_y"]
        assert list(row.values())[2:] == [y / 2, y == 0, {0: "low top", 1: "low"}.get(y, "none")]


def test_operator_attributes_give_one_rule_for_all_actions():
    q = {(x, y): [1 + (x > y), 1 + (x < y)] for x, y in product(range(9), repeat=2) if x != y}
    text = """
    sp {to*0 (state <s> ^operator <o> + ^io.input-link <i>) (<o> ^name 0) (<i> ^x1 <y> ^x0 > <y>)
      --> (<o> ^goes-there true)}
    sp {to*1 (state <s> ^operator <o> + ^io.input-link <i>) (<o> ^name 1) (<i> ^x1 <y> ^x0 < <y>)
      --> (<o> ^goes-there true)}
    define good = `goes-there`
    """
    rules = rulepress.extract(q, "associations", knowledge=text)
    assert re.search(r"\nif (not )?(good|`goes-there`) then (best|worst) action", str(rules))
    assert len(rules) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sp {a (state <s>) --> (<s> ^b c)}\noutput log made", "line 2: knowledge has only"),
        ("sp {a (state <s>) --> (<s> ^b c)} output log made", "not 'output'"),
        ("sp {a (state <s>) --> (cmd output log made)}", "calls 'cmd'"),
        ("sp {a (state <s>) --> (<s> ^b (+ 1 (|cmd| output log made)))}", "calls 'cmd'"),
        ("sp {a (state <s>) --> (<s> ^(exec x) 1)}", "calls 'exec'"),
        ("sp {a (state <s>) --> (<s> ^b (anything 1))}", "calls 'anything'"),
        ("sp {a :o-support (state <s>) --> (<s> ^b c)}", "is marked :o-support"),
        ("sp {a (state <s> ^operator <o> +) --> (<o> ^name left -)}", "removes a value"),
        ("sp {a (state <s> ^operator.name up) --> (<s> ^b c)}", "tests the selected operator"),
        ("sp {a (state <s>\n ^b |c) --> (<s> ^b c)}", "line 2: found '|', which is not closed"),
        ("sp {a (state <s>)\n\n -> (<s> ^b c)}", "line 3: found '->'; expected a condition"),
        ("sp {a (state <s>) --> (<s> ^b c)", "ends too early"),
        ("sp {a (state <s> ^a b) --> (<t> ^b c)}", "the production 'a': Soar rejected the command"),
        ("sp {a (state <s> ^a b) (<x> ^y z) --> (<s> ^b c)}", "not connected"),
        ("sp {a (state <s>) " + "-{" * 5000, "may nest 64 deep"),
        ("sp {a (state <s> ^b 99999999999999999999) --> (<s> ^b c)}", "a smaller number"),
    ],
    ids=lambda text: text[:30],
)
def test_only_elaborations_are_accepted(cli, text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("knowledge", "add", text, "--store", "s.db")
    assert (result.code, message in result.err) == (2, True), result.err
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(state <s> ^n 1 -^flag) --> (<s> ^flag true)", "'a' still fires"),
        ("(state <s> ^n <n>) --> (<s> ^n (+ <n> 1))", "'a' still fires"),
        (
            "(state <s> ^n <a> <b> <c> <d>) --> (<s> ^n (+ (* 9 <a>) (* 7 <b>) <c> 1))",
            "stopped the Soar",
        ),
    ],
)
def test_nonterminating_productions_are_stopped(table, text, message, monkeypatch):
    monkeypatch.setattr(
        "rulepress.productions.interpreter.TIMEOUT_SECONDS", 1 if "stopped" in message else 10
    )
    seed = "sp {seed (state <s> ^superstate nil) --> (<s> ^n 1)}\n"
    with pytest.raises(rulepress.InputError, match=message):
        rulepress.extract(table, knowledge=f"{seed}sp {{a {text}}}")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_child_runs_in_a_temporary_directory():
    with Interpreter(parse_productions(NEAR)) as interpreter:
        directory = Path(f"/proc/{interpreter._child.pid}/cwd").resolve()
        assert (directory.is_dir(), directory == Path.cwd()) == (True, False)
    assert not directory.exists()


TOKENS = '( ) { } - --> ^a ^b.c <s> <x> << >> 1 -2.5 |}| |\\|| x0 > <> + = state "d" #\n ;'


@given(st.lists(st.sampled_from(TOKENS.split(" ")), max_size=5), st.integers(0, 13))
def test_print_and_parse_round_trip(tokens, index):
    words = [
        "(state",
        "<s>",
        "^a.b",
        "{",
        "<x>",
        ">",
        "1",
        "}",
        ")",
        "-->",
        "(<s>",
        "^c",
        "(+",
        "<x>",
        "1)",
        ")",
    ]
    try:
        parsed = parse_productions(f"sp {{p {' '.join(words[:index] + tokens + words[index:])}\n}}")
    except rulepress.InputError:
        return
    assert parse_productions(str(parsed[0])) == parsed
