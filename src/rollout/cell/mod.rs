//! Questions about one app on one cell: what its files hold, and who wrote that.
//!
//! Nothing here changes anything. Most functions take a [`view::CellView`].

pub mod folders;
pub mod hand_edits;
pub mod kind;
pub mod overtaking;
pub mod parts;
pub mod repairs;
pub mod reverted;
pub mod substrings;
pub mod view;
pub mod visits;
pub mod witness;
