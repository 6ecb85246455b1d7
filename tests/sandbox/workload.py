"""The demo's workload, in the other forms that tests need."""

from engine.sandbox.kube import BUDGETS, DEPLOYMENTS
from engine.sandbox.workload import Workload


class CustomWorkload(Workload):
    def __init__(self, kube, name, replicas, path=DEPLOYMENTS, has_budget=True, **pod_spec):
        super().__init__(kube, name, replicas)
        self._path, self._has_budget, self._pod_spec = path, has_budget, pod_spec

    def _specs(self):
        specs = super()._specs()
        specs[DEPLOYMENTS]["template"]["spec"] |= self._pod_spec
        specs[self._path] = specs.pop(DEPLOYMENTS)
        if not self._has_budget:
            del specs[BUDGETS]
        return specs
