use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

#[derive(clap::Args)]
pub struct Login {
    /// The user to log in as [default: the one in --admin-credentials-dir, or else guest]
    #[arg(long, global = true, env = "LEVERET_USERNAME", requires = "password")]
    username: Option<String>,
    /// That user's password; prefer the variable, which other users of the machine cannot see
    #[arg(long, global = true, env = "LEVERET_PASSWORD", hide_env_values = true, requires = "username")]
    password: Option<String>,
    /// A folder with the files `username` and `password`, as in a broker's pod
    #[arg(long, global = true, env = "LEVERET_ADMIN_CREDENTIALS_DIR")]
    admin_credentials_dir: Option<PathBuf>,
}

pub struct Credentials {
    pub username: String,
    pub password: String,
}

impl Login {
    pub fn credentials(&self) -> Result<Credentials> {
        let given = self.username.clone().zip(self.password.clone());
        let (username, password) = match (given, &self.admin_credentials_dir) {
            (Some(given), _) => given,
            (None, Some(folder)) => (read(&folder.join("username"))?, read(&folder.join("password"))?),
            (None, None) => ("guest".to_owned(), "guest".to_owned()),
        };
        Ok(Credentials { username, password })
    }
}

fn read(file: &Path) -> Result<String> {
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(text.trim_end_matches(['\r', '\n']).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(user: Option<&str>, folder: Option<&Path>) -> Result<String> {
        let (username, password) = (user.map(str::to_owned), user.map(|_| "given".to_owned()));
        let login = Login { username, password, admin_credentials_dir: folder.map(Path::to_owned) };
        login.credentials().map(|Credentials { username, password }| format!("{username}:{password}"))
    }

    #[test]
    fn a_named_user_comes_before_the_folder_and_guest_comes_last() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("username"), "admin\n").unwrap();
        fs::write(folder.path().join("password"), "filed").unwrap();
        assert_eq!(chosen(Some("shop"), Some(folder.path())).unwrap(), "shop:given");
        assert_eq!(chosen(None, Some(folder.path())).unwrap(), "admin:filed");
        assert_eq!(chosen(None, None).unwrap(), "guest:guest");
    }

    #[test]
    fn a_folder_without_its_files_is_an_error_and_not_guest() {
        let folder = tempfile::tempdir().unwrap();
        assert!(chosen(None, Some(folder.path())).unwrap_err().to_string().ends_with("username"));
    }
}
