"""Rotations are unit quaternions (w, x, y, z) along the last axis. NaN passes through.

A sensor's quaternion takes vectors from the device's frame to the world's, whose z points up.
"""

import torch
from torch import Tensor


def unit(q: Tensor) -> Tensor:
    """Normalise to length 1. All zeros, which some devices write for no reading, become NaN."""
    return q / torch.linalg.vector_norm(q, dim=-1, keepdim=True)


def inverse(q: Tensor) -> Tensor:
    """Return the opposite rotation."""
    return torch.cat([q[..., :1], -q[..., 1:]], dim=-1)


def multiply(p: Tensor, q: Tensor) -> Tensor:
    """Compose the rotation q, followed by p."""
    p, q = torch.broadcast_tensors(p, q)
    (pw, pv), (qw, qv) = p.split([1, 3], dim=-1), q.split([1, 3], dim=-1)
    w = pw * qw - (pv * qv).sum(dim=-1, keepdim=True)
    return torch.cat([w, pw * qv + qw * pv + torch.linalg.cross(pv, qv)], dim=-1)


def rotate(q: Tensor, vectors: Tensor) -> Tensor:
    """Rotate (..., 3) vectors by (..., 4) quaternions."""
    axis, vectors = torch.broadcast_tensors(q[..., 1:], vectors)
    twice = 2 * torch.linalg.cross(axis, vectors)
    return vectors + q[..., :1] * twice + torch.linalg.cross(axis, twice)


def from_rotation_vector(vector: Tensor) -> Tensor:
    """Convert the axis times the angle in radians to a quaternion: (..., 3) -> (..., 4)."""
    half = torch.linalg.vector_norm(vector, dim=-1, keepdim=True) / 2
    return torch.cat([half.cos(), vector * torch.sinc(half / torch.pi) / 2], dim=-1)


def rotation_vector(q: Tensor) -> Tensor:
    """Return the axis times the angle in radians, the short way round: (..., 4) -> (..., 3)."""
    return q[..., 1:] * (2 / torch.sinc(angle(q) / (2 * torch.pi))).copysign(q[..., :1])


def angle(q: Tensor) -> Tensor:
    """Return the angle of the rotation, from 0 to π: (..., 4) -> (..., 1)."""
    sine = torch.linalg.vector_norm(q[..., 1:], dim=-1, keepdim=True)
    return 2 * torch.atan2(sine, q[..., :1].abs())


def roll_pitch_yaw(q: Tensor) -> Tensor:
    """Return the turns about the world's x, y and z, in that order: (..., 4) -> (..., 3)."""
    w, x, y, z = q.unbind(dim=-1)
    roll = torch.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    pitch = (2 * (w * y - z * x)).clamp(-1, 1).asin()
    yaw = torch.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    return torch.stack([roll, pitch, yaw], dim=-1)
