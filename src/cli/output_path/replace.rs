//! Replaces a file all at once, and keeps the old one if anything would be lost with it.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::XattrFlags;

use crate::cli::console::warn;
use crate::target::{Contents, CreatedFiles, note_contents};

const ACL: &str = "system.posix_acl_access";
const LARGEST_XATTR_BYTES: usize = 65536;

/// What becomes of iotoll's own untouched output, if it lies where more of its kind is to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnOutput {
    Replace,
    Keep,
}

/// `path` is absolute, with its links resolved. What is there is judged now, since it may have
/// changed during the run.
pub fn replace(path: &Path, text: &str, contents: Contents, own: OwnOutput) -> io::Result<()> {
    let saved = save(path, text, (own == OwnOutput::Replace).then_some(contents))?;
    // Without the note, the next output makes a backup, and no more.
    let _ = saved.metadata().and_then(|saved| note_contents(&[saved], contents));
    Ok(())
}

fn save(path: &Path, text: &str, replaces: Option<Contents>) -> io::Result<File> {
    let old = fs::symlink_metadata(path).ok().filter(Metadata::is_file);
    let mut new = tempfile::Builder::new()
        .prefix(".iotoll-")
        .permissions(old.as_ref().map_or(Permissions::from_mode(0o666), Metadata::permissions))
        .tempfile_in(path.parent().unwrap_or(path))?;
    new.as_file_mut().write_all(text.as_bytes())?;
    if let Some(old) = &old {
        copy_access(path, old, new.as_file());
    }
    new.as_file().sync_all()?;

    // Another program may take the name again as soon as it is free.
    loop {
        match fs::symlink_metadata(path) {
            Ok(old) if old.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(old) if old.is_file() && may_replace(path, &old, text, replaces) => break,
            Ok(_) => back_up(path)?,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        let failed = match new.persist_noclobber(path) {
            Ok(saved) => return Ok(saved),
            Err(failed) => failed,
        };
        new = failed.file;
        // Some filesystems have neither RENAME_NOREPLACE nor hard links.
        if failed.error.kind() != ErrorKind::AlreadyExists && !fs::exists(path)? {
            break;
        }
    }
    new.persist(path).map_err(|failed| failed.error)
}

/// Frees the name for one of fio's logs or outputs, and keeps what is there unless iotoll wrote it.
pub fn make_way(path: &Path, noted: &CreatedFiles) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(old) if old.is_file() && old.len() == 0 => fs::remove_file(path),
        Ok(old) if noted.is_untouched(&old, Contents::Report) => fs::remove_file(path),
        Ok(_) => back_up(path),
        Err(_) => Ok(()),
    }
}

fn may_replace(path: &Path, old: &Metadata, text: &str, replaces: Option<Contents>) -> bool {
    let is_equal =
        || old.len() == text.len() as u64 && fs::read(path).is_ok_and(|old| old == text.as_bytes());
    let is_own = |contents| CreatedFiles::load().is_untouched(old, contents);
    old.len() == 0 || replaces.is_some_and(is_own) || is_equal()
}

/// Renaming needs no space and no permission to read, and keeps the file's links and times.
fn back_up(path: &Path) -> io::Result<()> {
    let backup = reserve_backup(path)?;
    if let Err(error) = fs::rename(path, &backup) {
        // Over NFS, a rename that reports failure may have happened.
        if fs::metadata(&backup).is_ok_and(|reserved| reserved.len() == 0) {
            let _ = fs::remove_file(&backup);
        }
        return if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) };
    }
    let (path, backup) = (path.display(), backup.display());
    warn(&format!("the output {path} already existed; the old file is kept as {backup}"));
    Ok(())
}

/// Creates the first free `NAME.~N~`, as `cp --backup=numbered` names them. No `*.json` matches it.
fn reserve_backup(path: &Path) -> io::Result<PathBuf> {
    let (mut name, mut number) = (path.file_name().unwrap_or_default().as_bytes(), 1_u64);
    loop {
        let mut backup = OsStr::from_bytes(name).to_owned();
        backup.push(format!(".~{number}~"));
        let backup = path.with_file_name(backup);
        match File::create_new(&backup) {
            Ok(_) => return Ok(backup),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            Err(error) if error.kind() == ErrorKind::InvalidFilename && !name.is_empty() => {
                name = without_last_character(name);
            }
            Err(error) => return Err(error),
        }
    }
}

fn without_last_character(name: &[u8]) -> &[u8] {
    let last = str::from_utf8(name).ok().and_then(|name| name.chars().next_back());
    &name[..name.len() - last.map_or(1, char::len_utf8)]
}

/// Copies the owner and permissions as far as is allowed. A result is worth more than they are.
fn copy_access(path: &Path, old: &Metadata, new: &File) {
    let mut mode = old.mode();
    if fchown(new, Some(old.uid()), Some(old.gid())).is_err() {
        let _ = fchown(new, None, Some(old.gid()));
        mode &= !(libc::S_ISUID | libc::S_ISGID);
    }
    // With an ACL, the group's bits are its mask, and alone they would grant the group too much.
    let mut acl = vec![0; LARGEST_XATTR_BYTES];
    let _ = match rustix::fs::getxattr(path, ACL, &mut acl[..]) {
        Ok(length) => rustix::fs::fsetxattr(new, ACL, &acl[..length], XattrFlags::empty()),
        Err(_) => rustix::fs::fremovexattr(new, ACL),
    };
    // Last, as the umask narrowed the mode and a change of owner may have too.
    let _ = new.set_permissions(Permissions::from_mode(mode));
}
