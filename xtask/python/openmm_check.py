"""Checks OpenMM's OpenCL platform against its reference platform, on a box of water with PME."""

import sys
from typing import Any

import numpy
import openmm
from openmm import app, unit

STEPS = 20


def simulate(system: Any, positions: Any, platform: str) -> tuple[Any, Any]:
    """Returns the first forces, and the positions after some steps."""
    integrator = openmm.VerletIntegrator(1 * unit.femtosecond)
    context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName(platform))
    context.setPositions(positions)
    forces = context.getState(getForces=True).getForces(asNumpy=True)
    integrator.step(STEPS)
    moved = context.getState(getPositions=True).getPositions(asNumpy=True)
    return forces / forces.unit, moved / moved.unit


def main() -> int:
    field = app.ForceField("tip3p.xml")
    water = app.Modeller(app.Topology(), [])
    water.addSolvent(field, boxSize=openmm.Vec3(3, 3, 3) * unit.nanometer)
    system = field.createSystem(water.topology, nonbondedMethod=app.PME)
    found, wanted = (simulate(system, water.positions, name) for name in ["OpenCL", "Reference"])
    force_error = numpy.linalg.norm(found[0] - wanted[0]) / numpy.linalg.norm(wanted[0])
    distance = numpy.abs(found[1] - wanted[1]).max()
    print(f"forces differ by {force_error:.0e}, positions after {STEPS} steps by {distance:.0e} nm")
    return 0 if force_error < 1e-3 and distance < 1e-3 else 1


if __name__ == "__main__":
    sys.exit(main())
