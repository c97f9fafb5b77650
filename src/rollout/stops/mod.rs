//! What holds changes back, whatever their turn: freezes, pins, bans, and faults on main.

pub mod bans;
pub mod faults;
pub mod freezes;
pub mod lost_stops;
pub mod pins;
