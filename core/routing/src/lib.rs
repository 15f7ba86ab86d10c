//! Topology in, forwarding tables out, and the verifier.
