// Puts as much of ClickHouse's HTTP interface as pybpf uses in front of chdb, which is the engine
// of a current release. Usage: chdb_server.js CHDB_MODULE FOLDER
"use strict";

const fs = require("node:fs");
const http = require("node:http");
const { buffer } = require("node:stream/consumers");
const zlib = require("node:zlib");

const [chdb, folder] = process.argv.slice(2);
const session = new (require(chdb).Session)(`${folder}/chdb`);

async function answer(request) {
  const parameters = new URL(request.url, "http://localhost").searchParams;
  let body = await buffer(request);
  if (request.headers["content-encoding"] === "gzip") body = zlib.gunzipSync(body);
  session.query(`USE \`${parameters.get("database") ?? "default"}\``);

  const insert = parameters.get("query");
  if (!insert) {
    session.query(`SET max_query_size = ${parameters.get("max_query_size") ?? "DEFAULT"}`);
    const format = /FORMAT (\w+)$/.exec(body.toString())?.[1] ?? "TSV";
    return (await session.queryAsync(body.toString(), { format })).bytes();
  }
  // As a server that answers first unless it is asked to wait, and then dies.
  if (parameters.get("wait_for_async_insert") !== "1") return "";
  const settings = [...parameters]
    .filter(([name]) => name !== "database" && name !== "query")
    .map((pair) => pair.join("="));
  fs.writeFileSync(`${folder}/rows`, body);
  const source = `FROM INFILE '${folder}/rows' SETTINGS ${settings}`;
  session.query(insert.replace(" FORMAT ", ` ${source} FORMAT `));
  return "";
}

const server = http.createServer((request, response) =>
  answer(request).then(
    (bytes) => response.setHeader("X-ClickHouse-Summary", "{}").end(bytes),
    (error) => response.writeHead(500).end(error.message.replace(/^.*?(?=Code: )/s, "")),
  ),
);
server.listen(0, "127.0.0.1", () => console.log(`listening on ${server.address().port} `));
