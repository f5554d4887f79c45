//! What takes the keys for a while: a [`Popup`] over the panes, which is a menu, a text or an editor, and an [`Ask`] below them.
//!
//! Both are generic over the host `H` that their choices and answers act on, so that the host can hold them.

mod ask;
pub mod complete;
mod popup;

pub use ask::{Ask, Expects};
pub use popup::{Item, Popup};
