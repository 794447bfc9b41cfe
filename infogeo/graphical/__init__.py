"""Spin models and factor graphs: exact inference, belief propagation, CCCP, and their files."""

from infogeo.graphical.alist import read_alist
from infogeo.graphical.automatic import infer
from infogeo.graphical.bif import read_bif
from infogeo.graphical.corrections import curvature_correction, cycle_correction
from infogeo.graphical.factor_graph import FactorGraph
from infogeo.graphical.independent import mean_field
from infogeo.graphical.junction import exact
from infogeo.graphical.ldpc import decode_ldpc
from infogeo.graphical.propagation import belief_propagation
from infogeo.graphical.results import Inference
from infogeo.graphical.spins import SpinModel
from infogeo.graphical.uai import read_uai, read_uai_evidence, write_uai, write_uai_result
from infogeo.graphical.variational import cccp

__all__ = [
    "FactorGraph",
    "Inference",
    "SpinModel",
    "belief_propagation",
    "cccp",
    "curvature_correction",
    "cycle_correction",
    "decode_ldpc",
    "exact",
    "infer",
    "mean_field",
    "read_alist",
    "read_bif",
    "read_uai",
    "read_uai_evidence",
    "write_uai",
    "write_uai_result",
]
