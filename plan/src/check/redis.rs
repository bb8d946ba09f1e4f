//! The `redis` check, which can also ask for a role.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::database::Database;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Redis {
    #[serde(flatten)]
    pub server: Database,
    /// Primary, Replica or Any. The check passes only in that role, and a replica passes only while it is synchronized
    /// with its primary. The server must answer INFO, so set passwordEnv if it has a password.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<RedisRole>,
    /// The name of the container's environment variable that holds the server's password.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern("^[-._A-Za-z][-._A-Za-z0-9]*$"))]
    pub password_env: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum RedisRole {
    Primary,
    Replica,
    Any,
}
