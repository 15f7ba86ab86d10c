//! The layouts against other programs' bytes, against Wireshark, and against themselves.

mod c_header;
mod captured;
mod rules;
mod wireshark;
