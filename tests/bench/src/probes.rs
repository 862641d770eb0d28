//! What bare sockets and a bare file cost on this machine.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};
use rustls::{ClientConnection, ServerConnection, StreamOwned};

use crate::certificate::Certificate;

const PROBE_TIME: Duration = Duration::from_millis(600);
const SOCKET_WRITE_BYTES: usize = 64 << 10;
const FILE_WRITE_BYTES: usize = 1 << 20;
const PAGE_BYTES: usize = 4 << 10;
const WRITES_IN_FILE: u64 = 32;

/// Seconds for one unit of work.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub elapsed: f64,
    /// Of all threads together.
    pub processor: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Probes {
    pub cores: f64,
    /// A byte through a socket, with the work at both ends.
    pub plain: Cost,
    pub tls: Cost,
    pub round_trip: Cost,
    /// A synced byte, with one writer and with three.
    pub overwrite: [Cost; 2],
    pub append: Cost,
    pub small_sync: Cost,
}

impl Probes {
    pub fn take(folder: &Path) -> Result<Self> {
        let certificate = Certificate::new()?;
        let (near, far) = sockets()?;
        let client = ClientConnection::new(certificate.client()?, near.peer_addr()?.ip().into())?;
        let server = ServerConnection::new(certificate.server()?)?;
        Ok(Self {
            cores: thread::available_parallelism()?.get() as f64,
            tls: pump((StreamOwned::new(client, near), StreamOwned::new(server, far)))?,
            plain: pump(sockets()?)?,
            round_trip: ping(sockets()?)?,
            overwrite: [overwrite(folder, 1, FILE_WRITE_BYTES)?, overwrite(folder, 3, FILE_WRITE_BYTES)?]
                .map(|cost| cost.per(FILE_WRITE_BYTES)),
            append: write(folder, 3, FILE_WRITE_BYTES, 0)?.per(FILE_WRITE_BYTES),
            small_sync: overwrite(folder, 1, PAGE_BYTES)?,
        })
    }

    pub fn describe(&self) -> String {
        let rate = |cost: Cost| 1e-9 / cost.elapsed;
        format!(
            "A socket carries {:.1} GB/s, or {:.1} with TLS, and a round trip takes {:.0} µs. Three writers sync \
             {:.2} GB/s of overwrites or {:.2} of appends, and a small fsync takes {:.0} µs.",
            rate(self.plain),
            rate(self.tls),
            self.round_trip.elapsed * 1e6,
            rate(self.overwrite[1]),
            rate(self.append),
            self.small_sync.elapsed * 1e6,
        )
    }
}

impl Cost {
    /// Runs each step on a thread of its own, over and over.
    fn of(steps: Vec<impl FnMut() -> io::Result<()> + Send>) -> Result<Self> {
        let processor = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
        let (start, used) = (Instant::now(), processor());
        let count = thread::scope(|scope| {
            let threads = steps.into_iter().map(|mut step| {
                scope.spawn(move || {
                    let mut count = 0;
                    while start.elapsed() < PROBE_TIME {
                        step()?;
                        count += 1;
                    }
                    Ok(count)
                })
            });
            let threads: Vec<_> = threads.collect();
            threads
                .into_iter()
                .map(|thread| thread.join().expect("a probe panicked"))
                .sum::<io::Result<usize>>()
        })?;
        Ok(Self { elapsed: start.elapsed().as_secs_f64(), processor: (processor() - used).as_secs_f64() }
            .per(count))
    }

    fn per(self, units: usize) -> Self {
        Self { elapsed: self.elapsed / units as f64, processor: self.processor / units as f64 }
    }
}

fn sockets() -> io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (near, (far, _)) = (TcpStream::connect(listener.local_addr()?)?, listener.accept()?);
    near.set_nodelay(true).and(far.set_nodelay(true)).map(|()| (near, far))
}

fn pump((mut near, mut far): (impl Write + Send, impl Read + Send + 'static)) -> Result<Cost> {
    let bytes = vec![1; SOCKET_WRITE_BYTES];
    thread::spawn(move || {
        let mut room = vec![0; 4 * SOCKET_WRITE_BYTES];
        while let Ok(1..) = far.read(&mut room) {}
    });
    Ok(Cost::of(vec![move || near.write_all(&bytes)])?.per(SOCKET_WRITE_BYTES))
}

fn ping((mut near, mut far): (TcpStream, TcpStream)) -> Result<Cost> {
    thread::spawn(move || while far.read_exact(&mut [0]).and_then(|()| far.write_all(&[0])).is_ok() {});
    Cost::of(vec![move || near.write_all(&[0]).and_then(|()| near.read_exact(&mut [0]))])
}

fn overwrite(folder: &Path, writers: usize, bytes: usize) -> Result<Cost> {
    write(folder, writers, bytes, WRITES_IN_FILE)
}

/// Each writer goes round a file that holds `prepared` writes. With none, it appends.
fn write(folder: &Path, writers: usize, bytes: usize, prepared: u64) -> Result<Cost> {
    let writer = |_| {
        let (file, mut block, mut count) = (tempfile::tempfile_in(folder)?, vec![0; bytes], 0_u64);
        rand::fill(&mut block[..]);
        let mut step = move || {
            let index = count.checked_rem(prepared).unwrap_or(count);
            count += 1;
            file.write_all_at(&block, index * bytes as u64).and_then(|()| file.sync_data())
        };
        (0..prepared).try_for_each(|_| step()).map(|()| step)
    };
    Cost::of((0..writers).map(writer).collect::<io::Result<_>>()?)
}
