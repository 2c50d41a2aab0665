"""Counts the alarms that `typosquat` raises about a list of real package names, one on each line."""

import argparse
import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory


def main(program: Path, kind: str, names: list[str]) -> None:
    components = [{"type": "library", "name": name, "purl": f"pkg:{kind}/{name}@1.0.0"} for name in names]
    with TemporaryDirectory() as folder:
        sbom = Path(folder, "names.json")
        sbom.write_text(json.dumps({"bomFormat": "CycloneDX", "specVersion": "1.5", "components": components}))
        command: list[str | Path] = [program, "scan", sbom, "--scanners", "typosquat", "--data-dir", folder]
        output = subprocess.run([*command, "--format", "json"], check=True, stdout=subprocess.PIPE).stdout
    report = json.loads(output)["reports"][0]
    for finding in report["findings"]:
        print(f"{finding['package']['name']}: {finding['title']}")
    alarms, total = len(report["findings"]), len(report["packages"])
    print(f"{alarms} alarms among {total} names ({alarms / total:.2%})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("kind", choices=["npm", "pypi", "cargo"])
    parser.add_argument("names", type=Path)
    arguments = parser.parse_args()
    main(arguments.program.resolve(), arguments.kind, arguments.names.read_text().split())
