//! Empty stores for tests. Postgres is a real server, whose programs `LLMGW_POSTGRES` names.

use crate::{Postgres, Server, Sqlite, Store};
use std::{
    fs::{self, File},
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        OnceLock,
        atomic::{AtomicU32, Ordering},
    },
    time::{Duration, Instant},
};
use tempfile::TempDir;

const CONNECTIONS: usize = 4;
const STARTING: Duration = Duration::from_secs(120);

/// Where one store keeps its data. It is deleted on drop, so keep it for as long as the store.
pub struct Scratch(pub(crate) Location);

pub(crate) enum Location {
    Folder(TempDir),
    Database(String),
}

impl Scratch {
    pub fn sqlite() -> Self {
        Self(Location::Folder(tempfile::tempdir().expect("a temporary folder")))
    }

    pub fn postgres() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let name = format!("scratch_{}", MADE.fetch_add(1, Ordering::Relaxed));
        output(cluster().psql("postgres").args(["-c", &format!("CREATE DATABASE {name}")]))
            .unwrap_or_else(|cause| panic!("{cause}"));
        Self(Location::Database(name))
    }

    /// On Postgres, each call gives another replica. SQLite opens again only once the last store is dropped.
    pub async fn open(&self) -> Box<dyn Store> {
        match &self.0 {
            Location::Folder(folder) => Box::new(Sqlite::open(folder.path()).expect("SQLite opens")),
            Location::Database(name) => {
                let server = Server::parse(&cluster().url(name)).expect("the URL is valid");
                Box::new(Postgres::open(server, None, CONNECTIONS).await.expect("Postgres opens"))
            }
        }
    }

    /// `None` for SQLite.
    pub fn url(&self) -> Option<String> {
        match &self.0 {
            Location::Folder(_) => None,
            Location::Database(name) => Some(cluster().url(name)),
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Location::Database(name) = &self.0 {
            // If this fails, the database goes with the server.
            let _ = output(cluster().psql("postgres").args(["-c", &format!("DROP DATABASE {name} (FORCE)")]));
        }
    }
}

/// The Postgres server of this process. It listens only on a socket in its own folder.
pub(crate) struct Cluster {
    programs: PathBuf,
    folder: PathBuf,
    _supervisor: Child,
}

/// A static is never dropped, and a test may be killed. So a shell runs the server, and cleans up when its
/// standard input closes, which is when this process ends.
const SUPERVISOR: &str = r#"
    if "$1/initdb" -D "$2/data" -U postgres -E UTF8 --locale=C --auth=trust --no-sync --wal-segsize=1; then
        "$1/postgres" -D "$2/data" -k "$2" -p 5432 --listen_addresses= --fsync=off --full_page_writes=off \
            --max_connections=300 --shared_buffers=32MB --jit=off &
    else
        : >"$2/failed"
    fi
    read -r _
    kill -QUIT $!
    wait
    rm -rf "$2"
"#;

pub(crate) fn cluster() -> &'static Cluster {
    static CLUSTER: OnceLock<Result<Cluster, String>> = OnceLock::new();
    let started = CLUSTER.get_or_init(|| Cluster::start().map_err(|cause| format!("{cause:#}")));
    started.as_ref().unwrap_or_else(|cause| panic!("Postgres did not start: {cause}"))
}

/// Every TLS client needs a provider, even one that never uses TLS. It may be installed already.
pub fn install_tls() {
    #[allow(deprecated, reason = "ring builds with a C compiler alone, in a fraction of aws-lc's time")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// `LLMGW_POSTGRES` is the `postgres` program or its folder.
fn programs() -> anyhow::Result<PathBuf> {
    let advice =
        "run the tests with `make check`, or export LLMGW_POSTGRES=$(python3 scripts/tool.py postgres)";
    let Some(named) = std::env::var_os("LLMGW_POSTGRES").filter(|named| !named.is_empty()) else {
        anyhow::bail!("LLMGW_POSTGRES is not set: {advice}");
    };
    let mut folder = std::path::absolute(named)?;
    if folder.is_file() {
        folder.pop();
    }
    for program in ["initdb", "postgres", "psql"] {
        anyhow::ensure!(folder.join(program).is_file(), "{} has no {program}: {advice}", folder.display());
    }
    Ok(folder)
}

impl Cluster {
    fn start() -> anyhow::Result<Self> {
        install_tls();
        let programs = programs()?;
        // Not in TMPDIR, which may be closed to `nobody`, or too long for a socket's path.
        let folder = TempDir::with_prefix_in("llmgw-postgres-", "/tmp")?;
        let log = File::create(folder.path().join("log"))?;
        let mut shell = Command::new("sh");
        shell.args(["-c", SUPERVISOR, "sh"]).arg(&programs).arg(folder.path()).current_dir("/");
        // A group of its own, so that Ctrl-C leaves it to clean up.
        shell.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log).process_group(0);
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
        if folder.path().metadata()?.uid() == 0 {
            give_to_nobody(&mut shell, folder.path())?;
        }
        let cluster = Self { programs, _supervisor: shell.spawn()?, folder: folder.keep() };
        let began = Instant::now();
        while let Err(cause) = cluster.ping() {
            let log = fs::read_to_string(cluster.folder.join("log"))?;
            let has_failed = cluster.folder.join("failed").exists() || log.contains("is shut down");
            anyhow::ensure!(!has_failed && began.elapsed() < STARTING, "{cause}\n{log}");
            std::thread::sleep(Duration::from_millis(25));
        }
        Ok(cluster)
    }

    fn ping(&self) -> anyhow::Result<String> {
        anyhow::ensure!(self.folder.join(".s.PGSQL.5432").exists(), "it has no socket");
        output(self.psql("postgres").args(["-c", "SELECT"]))
    }

    fn url(&self, database: &str) -> String {
        format!("postgres://postgres@/{database}?host={}&port=5432", self.folder.display())
    }

    pub(crate) fn psql(&self, database: &str) -> Command {
        let mut psql = Command::new(self.programs.join("psql"));
        psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1", "-d", &self.url(database)]);
        psql
    }
}

/// Postgres refuses to run as root.
fn give_to_nobody(command: &mut Command, folder: &Path) -> anyhow::Result<()> {
    let id = |flag: &str| anyhow::Ok(output(Command::new("id").args([flag, "nobody"]))?.parse::<u32>()?);
    let (user, group) = (id("-u")?, id("-g")?);
    command.uid(user).gid(group);
    Ok(chown(folder, Some(user), Some(group))?)
}

/// What a command that must succeed prints.
pub(crate) fn output(command: &mut Command) -> anyhow::Result<String> {
    let done = command.output()?;
    anyhow::ensure!(done.status.success(), "{command:?}: {}", String::from_utf8_lossy(&done.stderr));
    Ok(String::from_utf8_lossy(&done.stdout).trim().into())
}
