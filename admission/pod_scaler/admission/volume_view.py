"""The claims of local volumes, kept current from a watch that the webhook can do without."""

import logging

from pod_scaler.clients.kubernetes.bounds import VOLUMES
from pod_scaler.clients.kubernetes.client import ForbiddenError, Kubernetes
from pod_scaler.clients.kubernetes.informer import Informer
from pod_scaler.kube.volume import LocalClaims, PersistentVolume, local_claims

_log = logging.getLogger(__name__)

_ASK_AGAIN_S = 60


class VolumeView(Informer[PersistentVolume]):
    """Volumes seldom change, so only the first try at listing them holds up any raise."""

    def __init__(self, api: Kubernetes) -> None:
        super().__init__(api, VOLUMES, PersistentVolume, self._index, PersistentVolume.is_local)
        self.claims: LocalClaims = {}
        self.tried = False

    def follow(self) -> float:
        try:
            return super().follow()
        except ForbiddenError as error:
            if not self.tried:
                _log.warning("%s. A pod may be raised past the node of its local volume", error)
            return _ASK_AGAIN_S
        finally:
            self.tried = True

    def _index(self, _: PersistentVolume | None) -> None:
        self.claims, self.tried = local_claims(self.in_namespace("")), True
