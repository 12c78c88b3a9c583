-- For wrk: posts the lines of a file ("PATH BODY") in turn, and ends with a line of JSON.
-- The headers are those of passonce's own client, whose every /learn has an idempotency key of its own.

local requests, sent, run = {}, 0, ""

function init(arguments)
  run = arguments[2]
  for line in io.lines(arguments[1]) do
    local path, body = line:match("(%S+) (.*)")
    local whole = wrk.format("POST", path, {
      ["Accept"] = "*/*",
      ["Accept-Encoding"] = "gzip, deflate",
      ["Connection"] = "keep-alive",
      ["User-Agent"] = "python-httpx",
      ["Content-Type"] = "application/json",
    }, body)
    local second_line = whole:find("\n") + 1
    table.insert(requests, { whole:sub(1, second_line - 1), whole:sub(second_line), path:find("^/learn") })
  end
end

function request()
  sent = sent + 1
  local first, rest, keyed = unpack(requests[sent % #requests + 1])
  return first .. (keyed and ("Idempotency-Key: %s%016x\r\n"):format(run, sent) or "") .. rest
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  local rate = summary.requests / summary.duration * 1e6
  print(("[%f, %f, %f, %d]"):format(rate, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, failed))
end
