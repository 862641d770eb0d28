//! Clients that ask for more than a broker with 256 MiB has. `docs/overload.md` says what must happen.

mod consumers;
mod publishers;
mod soak;
mod sockets;
mod trial;
