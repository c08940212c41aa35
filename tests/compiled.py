"""Compile a C export strictly, and call it."""

import ctypes
import re
import subprocess

import numpy as np

import rulepress

STRICT_FLAGS = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O2"]
VALUE_NAMES_SOURCE = """
#ifdef RULEPRESS_VALUE_NAMES
const char *value_names[] = RULEPRESS_VALUE_NAMES;
const int value_count = sizeof value_names / sizeof *value_names;
#else
const int value_count = 0;
#endif
"""


class CompiledExport:
    build_count = 0

    def __init__(self, rules, directory, *flags):
        CompiledExport.build_count += 1
        self.rules, self.source = rules, rulepress.export(rules, "c")
        path = directory / f"rules{CompiledExport.build_count}.c"
        path.write_text(self.source + VALUE_NAMES_SOURCE)
        # With no library to link, any call to one fails here.
        command = [
            "cc",
            *STRICT_FLAGS,
            *flags,
            "-nostdlib",
            "-shared",
            "-fPIC",
            "-Wl,--no-undefined",
        ]
        process = subprocess.run(
            [*command, path, "-o", path.with_suffix(".so")], capture_output=True
        )
        assert not process.returncode, process.stderr.decode()[:2000] + self.source[:4000]
        assert not re.search(r"#\s*include", self.source)
        self.library = ctypes.CDLL(str(path.with_suffix(".so")))
        count = ctypes.c_int.in_dll(self.library, "value_count").value
        names = (ctypes.c_char_p * count).in_dll(self.library, "value_names") if count else ()
        self.values = {name.decode(): index for index, name in enumerate(names)}
        self.dtype = np.int32 if any("=int" in flag for flag in flags) else np.float64

    def _encode_state(self, state):
        cells = [
            self.values.get(state[f.name], -1) if f.kind == "category" else state[f.name]
            for f in self.rules.features
        ]
        return np.ctypeslib.as_ctypes(np.array(cells, self.dtype))

    def predict(self, state):
        """Return the result in the form of `RuleSet.predict`."""
        x, actions = self._encode_state(state), self.rules.actions
        if not actions:
            self.library.rulepress_value.restype = ctypes.c_double
            return self.library.rulepress_value(x)
        action_index = self.library.rulepress_act(x)
        if action_index >= 0 and hasattr(self.library, "rulepress_allows"):
            allowed = [
                a for index, a in enumerate(actions) if self.library.rulepress_allows(x, index)
            ]
            assert allowed[0] == actions[action_index]
            return tuple(allowed)
        return None if action_index < 0 else actions[action_index]

    def assert_matches_predict(self, states):
        assert list(map(self.predict, states)) == self.rules.predict(states).tolist()
