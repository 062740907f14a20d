OPENQASM 3.0;
include "stdgates.inc";

input float x0;
input float x1;
input float coupling;

qubit[2] q;

ry(2 * x0) q[0];
ry(x1) q[1];
crz(coupling * x0 * x1) q[0], q[1];
rx(x0) q[1];
