"""Gram alignment: teach a student model a frozen teacher's patch affinities."""
