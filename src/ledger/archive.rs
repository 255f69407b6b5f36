//! What the ledger asks of the last stored checkpoint.

pub type ArchiveError = Box<dyn std::error::Error + Send + Sync>;
type Result<T> = std::result::Result<T, ArchiveError>;

pub struct StoredSession {
    pub number: u64,
    /// Empty if unknown or forgotten. Both are kept outside the head, where `forget` can reach them.
    pub user: String,
    pub host: String,
    /// The head, then each chunk of facts in order.
    pub parts: Vec<Vec<u8>>,
}

pub trait Archive {
    /// The checkpoint's sequence number and state.
    fn checkpoint(&mut self) -> Result<Option<(u64, Vec<u8>)>>;
    fn session(&mut self, id: &str) -> Result<Option<StoredSession>>;
    fn active_sessions(&mut self) -> Result<Vec<String>>;
    fn sessions_of_agent(&mut self, agent: i64) -> Result<Vec<String>>;
    /// The number and id of an installation's newest sessions.
    fn sessions_of_installation(&mut self, installation: i64, most: usize) -> Result<Vec<(u64, String)>>;
    fn person(&mut self, name: &str) -> Result<Option<u64>>;
    fn names(&mut self, people: &[u64]) -> Result<Vec<(u64, String)>>;
}
