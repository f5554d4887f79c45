//! The paths in a session's statements, as seen from the folder of its file and from the working folder.

use std::path::{Component, Path, PathBuf};

use crate::engine::paths::folder_of;
use crate::lang::{Expr, Node};

/// Data further up than this is hardly part of a folder that would be moved along with the session.
const MOST_STEPS_UP: usize = 2;

/// The path of a file from the root. A link to a file keeps its own name, which is also the dataset's.
pub fn in_full(file: &Path) -> PathBuf {
    folder_of(file).join(file.file_name().unwrap_or_default())
}

/// The way from `folder` to a `file` that is near it, or else the file in full.
pub fn seen_from(folder: &Path, file: &Path) -> PathBuf {
    let mut near = folder.ancestors().take(MOST_STEPS_UP + 1).filter(|above| above.parent().is_some()).enumerate();
    let way = near.find_map(|(steps, above)| {
        Some(std::iter::repeat_n(Component::ParentDir, steps).chain(file.strip_prefix(above).ok()?.components()))
    });
    let way = way.map_or(file.into(), PathBuf::from_iter);
    // `-` and `~` mean standard input and the home folder.
    if way == Path::new("-") || way.starts_with("~") { Path::new(".").join(way) } else { way }
}

pub fn literal_path(expr: &Expr) -> Option<&Path> {
    if let Node::Text(path) = &expr.node { Some(Path::new(path)) } else { None }
}

/// A path that is spelled out, and that means neither standard input nor a place in the home folder.
pub fn movable_path(expr: &Expr) -> Option<&Path> {
    literal_path(expr).filter(|path| *path != Path::new("-") && !path.starts_with("~"))
}

/// Changes the path of each `read` for which `change` has an answer.
pub fn with_paths(expr: &Expr, change: &impl Fn(&Expr) -> Option<PathBuf>) -> Expr {
    expr.replace(&|part| {
        let mut args = part.as_call("read")?.to_vec();
        let named = |name| args.iter().position(|arg| arg.name.as_deref() == name);
        let at = named(Some("path")).or(named(None))?;
        args[at].value = Node::Text(change(&args[at].value)?.to_string_lossy().into()).into();
        Some(Expr::call("read", args))
    })
}
