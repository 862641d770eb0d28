//! Who gets in, what each kind of user may then do, and that no secret gets out.

mod guessing;
mod methods;
pub mod routes;
mod secrets;
mod table;
