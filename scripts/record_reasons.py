"""Records why PyTorch refuses each case in a folder whose cases say only that it does.

    python scripts/record_reasons.py DIR   # rewrites tests/conformance/reasons.json

The conformance runner looks a case up there by its id, if it holds no reason of its own.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from make_cases import REFUSALS, TIERS, reason_of, run


def decode(value: Any) -> Any:
    if isinstance(value, dict) and "data" not in value:
        return {name: decode(item) for name, item in value.items()}
    if isinstance(value, dict):
        return torch.tensor(decode(value["data"]), dtype=decode(value["dtype"])).reshape(value["shape"])
    if isinstance(value, list):
        return [decode(item) for item in value]
    if value in ("nan", "inf", "-inf"):
        return float(value)
    named = getattr(torch, value, None) if isinstance(value, str) else None
    return named if isinstance(named, torch.dtype) else value


def replay(tier: str, case: dict[str, Any]) -> str:
    arguments = {name: decode(value) for name, value in case["args"].items()}
    try:
        run(TIERS[tier][case["op"]], arguments)
    except REFUSALS as error:
        return reason_of(error)
    raise SystemExit(f"PyTorch {torch.__version__} accepts {case['id']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    reasons = {}
    for file in sorted(parser.parse_args().cases.glob("*/*.jsonl")):
        for line in file.read_text().splitlines():
            if (case := json.loads(line)).get("error"):
                reasons[case["id"]] = replay(file.parent.name, case)
    (Path(__file__).parent.parent / "tests/conformance/reasons.json").write_text(json.dumps(reasons, indent=0) + "\n")
    print(f"{len(reasons)} reasons, from PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()
