//! Files that hold passwords or messages.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// The new file is its owner's alone, and an earlier one stays until it is whole and on disk.
pub fn write<T>(path: &Path, fill: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    let cannot = || format!("cannot write {}", path.display());
    // A device or a pipe is written to, never replaced.
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return fill(&File::options().write(true).open(path).with_context(cannot)?);
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).with_context(cannot)?;
    let folder = target.parent().with_context(cannot)?;
    let file = NamedTempFile::new_in(folder).with_context(cannot)?;
    let filled = fill(file.as_file())?;
    file.as_file().sync_all().with_context(cannot)?;
    file.persist(&target).with_context(cannot)?;
    File::open(folder).and_then(|folder| folder.sync_all()).with_context(cannot)?;
    Ok(filled)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn an_earlier_file_lends_no_permissions_and_outlasts_a_failure() {
        let folder = tempfile::tempdir().unwrap();
        let (path, link) = (folder.path().join("export"), folder.path().join("latest"));
        fs::write(&path, "old").unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
        symlink(&path, &link).unwrap();

        write::<()>(&link, |_| anyhow::bail!("the broker went away")).unwrap_err();
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        write(&link, |mut file| Ok(file.write_all(b"new")?)).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "new");
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn what_is_no_plain_file_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let _socket = std::os::unix::net::UnixListener::bind(&path).unwrap();
        write(&path, |_| Ok(())).unwrap_err();
        assert!(!fs::metadata(&path).unwrap().is_file());
    }
}
