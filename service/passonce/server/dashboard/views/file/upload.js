// Sends a file in parts, so that none is too large for the server's limit on a body, or for a proxy's.

import { get, query, request, send } from "../../lib/api.js";

const PART = 1_000_000; // bytes

/** `onProgress` is told the bytes sent so far, and returns whether to go on. */
export async function upload(file, onProgress) {
  const { id } = await send("POST", query("uploads", { name: file.name, size: file.size }));
  const path = `uploads/${id}`;
  for (let offset = 0; offset < file.size && onProgress(offset); offset += PART)
    await send("PUT", query(path, { offset }), file.slice(offset, offset + PART));
  return {
    name: file.name,
    preview: (options) => get(query(path, options)),
    learn: (options) => send("POST", query(`${path}/learn`, options)),
    progress: () => get(`${path}/learn`),
    remove: () => request(path, { method: "DELETE", keepalive: true }).catch(() => {}), // else it expires
  };
}
