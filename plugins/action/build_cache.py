"""The controller's side of compiling a release once: who compiles it, its sources, and keeping the result."""

from __future__ import annotations

from pathlib import Path

from ..module_utils.builds import sources
from ..module_utils.builds.cache import CachedBuild
from ..module_utils.core.files import digest_of, sha256_of
from ..module_utils.core.refusal import Refusal
from ..module_utils.model.plan import Release
from ..module_utils.model.version_table import Pin
from ..plugin_utils.action import Action, Result
from ..plugin_utils.specs import PROJECT


class ActionModule(Action):
    def _build(self, release: Release) -> CachedBuild:
        return CachedBuild(self.cache, f"{release['name']}-{release['key']}")

    def _elect(self, name: str) -> Result:
        """For each key that is wanted, the cached archive; or else the first node that lacks it, to compile it."""
        states, builds = self.of_hosts("__release_state"), {}
        failures = self.of_hosts("__release_failure", also_dropped=True)
        for host, plan in self.plans.items():
            release = plan["releases"].get(name)
            if not release or release["is_active"] or release["key"] in builds:
                continue
            if not states.get(host, {}).get("present", True):
                build = self._build(release)
                sha256 = build.sha256()
                builds[release["key"]] = {
                    "archive": str(build.archive),
                    "sha256": sha256,
                    "builder": None if sha256 else host,
                    "failed_on": [each for each, key in failures.items() if key == release["key"]],
                }
        return {"by_key": builds}

    def _pack(self, release: Release) -> Result:
        build, mirrors = self._build(release), self.go_online()

        def fetch(name: str, pin: Pin) -> Path:
            return sources.fetch(name, pin, self.cache, mirrors)[0]

        source = (
            fetch(release["source_name"] or "", release["source"]) if release["source"] else None
        )
        others = {f"source-{name}": fetch(name, pin) for name, pin in release["submodules"].items()}
        for number, patch in enumerate(release["patches"]):
            others[f"patches/{number:04}/{Path(patch['path']).name}"] = Path(patch["path"])
        build.pack_inputs(source, PROJECT, release["inputs"], others)
        # Otherwise the build would be kept under a key that is not its own.
        if digest_of(PROJECT, release["inputs"]) != release["inputs_digest"] or any(
            sha256_of(Path(patch["path"])) != patch["sha256"] for patch in release["patches"]
        ):
            cause = f"The sources of {release['name']} were edited during this run"
            raise Refusal(cause, "Run the same command again")
        return {"changed": True, "inputs": str(build.inputs), "incoming": str(build.incoming)}

    def act(self, state: str, name: str, sha256: str = "") -> Result:
        if state == "elected":
            return self._elect(name)
        release = self.plan["releases"][name]
        if state == "packed":
            return self._pack(release)
        self._build(release).accept(sha256)
        return {"changed": True, "key": release["key"]}
