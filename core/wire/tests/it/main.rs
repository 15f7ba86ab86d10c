//! The layouts against other programs' bytes, against Wireshark, and against themselves.

mod captured;
mod rules;
mod wireshark;
