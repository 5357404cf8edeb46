"""The words by which programs report failures.

A phrase is matched against a line in lower case, with paths and URLs dropped and a single space for any
punctuation. It must begin at the start of a word; a phrase that ends in `$` must also end with one.
"""

from __future__ import annotations


def _phrases(text: str, start: str = " ") -> list[str]:
    parts = [part.strip() for part in text.replace("\n", ",").split(",")]
    return [(start if part.isascii() else "") + part.replace("$", " ") for part in parts if part]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _in_names(text: str) -> list[str]:
    """These may also begin inside a word, as in `APITimeoutError`."""
    return _phrases(text, start="")


# Anywhere in the output, these beat everything.
TERMINAL = _phrases("""
    unauthorized, unauthorised, authentication failed, authentication error, authenticationerror
    bad credentials, invalid credentials, invalid api key, invalid x api key, incorrect api key, invalid token
    token has expired, token expired, login fail, expiredtoken, permission denied publickey
    host key verification failed, could not read username, certificate verif, certificate has expired
    cert has expired, self signed, certificate problem, x509$, pkix path, certificate is not
    unknown authority, unknownissuer, invalid peer certificate, wrong version number, insufficient quota
    insufficient balance, insufficient credit, insufficient funds, credit balance is too low, payment required
    billing hard limit, spending limit, 余额不足, 欠费, 鉴权失败, request too large, maximum context length
    context length exceeded, context window, prompt is too long, content filter, content policy, new sensitive
    refusal$, not support model, disk quota, storage quota, no space left, edquot, enospc, denied by user
    denied by the user, user denied, user rejected, user declined, rejected by user, denied by policy
    blocked by hook, blocked by policy, validation failed for tool, inputvalidationerror, tool permission
    short test summary, assertionerror, assertion failed, assertionfailederror, test result failed
    failed suites, failed tests, failing tests, tests failed, failed examples, failed failures, failed errors
    not ok 1$, failed asserting, assert failed, test failures, test failed, failed example
    authentication required, address rejected, for async tests, 1 failing$, 2 failing$, 3 failing$
    tests 1 failed, 1 test failed, 1 failure$, or password, wrong password, wrongpass
    invalid password, incorrect password, login incorrect, not authorized, not authorised, unauthenticated
    access denied for user, authorization violation
""")

# These make their line a fault of the program or the request, whatever else it mentions.
MISTAKES = _phrases("""
    syntaxerror, syntax error, nameerror, keyerror, attributeerror, importerror, modulenotfounderror
    referenceerror, indexerror, zerodivisionerror, recursionerror, jsondecodeerror, nullpointerexception
    nomethoderror, is not defined, undefined reference, undefined name, undefined method, undefined variable
    undefined symbol, of undefined, test timeout, validation error, validationerror, input should be
    field required, is required, invalid type, invalid duration, invalid config, unknown field, unknown key
    unknown property, looking for matching, did you mean, not expected here, unexpected key, invalid int
    invalid choice, unparsable, unbound variable, unknown command, unknown revision, no such$, key not found
    not a git repository, parse error at, parser error, undeclared, unexpected keyword, unexpected argument
    is not a function, not assignable, cannot find name, cannot find module, cannot find symbol
    command not found, missing script, unresolved import, unknown option, unknown flag, unrecognized
    invalid option, invalid value, todo$, enoent$, did not match any, merge conflict, must be between
    must be a, should be less, enotfound, could not resolve host, name or service not known, nxdomain
    unknownhostexception, timeoutexpired, command timed out after, statement timeout, waiting for selector
    waiting for locator, test timed out, exceeded timeout of, conversion error, conversion from
    could not convert, cannot convert, invalid literal, invalid numeric, invalid input syntax
    fatal database, fatal role, eof when reading a line, could not parse expression, schemaerror
""")

# Each of these names a failure that passes. The first kind that fits a line is its kind.
STRONG = {
    "quota": _phrases("""
        quota exceeded, quota exhausted, quotaexceeded, quota has been exceeded, quota has been exhausted
        quota reached, quota will reset, quota resets, exceeded your daily, exceeded your hourly
        exceeded the quota, out of quota, usage limit exceeded, usage limit reached, reached your usage limit
        hit your usage limit, hour usage limit, daily limit exceeded, daily limit reached, dailylimitexceeded
        resource exhausted, resourceexhausted, resource has been exhausted, 用量上限, 使用上限, 配额已用
    """),
    "rate limit": _phrases("""
        too many requests, rate limit exceeded, rate limit reached, rate limit hit, rate limit error
        rate limited, rate limit has been, rate limit was, rate limit of, rate exceeded, pull rate limit
        secondary rate limit, exceeded the rate limit, exceeded your rate limit, exceeded a rate limit
        exceeded rate limit, hit the rate limit, hit a rate limit, hit rate limit, reached the rate limit
        exceed the rate limit, ratelimited, request limit exceeded, request limit reached, throttled
        throttling$, slowdown$, slow down$, reduce your request rate, too many concurrent, flood control
        excessive requests, reduce the rate, rate limit for this
        请求过于频繁, 请求过多, 请求太频繁, 访问频繁, 操作频繁, 频率过高, 频率超限, 频率限制, 限流, 速率限制
    """)
    + _in_names("""
        toomanyrequests, ratelimiterror, ratelimitexce, requestlimitexceeded, throttlingexception
        throughputexceeded
    """),
    "timeout": _phrases("""
        connection timed out, connect timed out, read timed out, write timed out, request timed out
        operation timed out, socket timed out, handshake timed out, response timed out, download timed out
        fetch timed out, error timed out, timeouterror timed out, timed out connecting
        timed out while connecting, timed out reading, timed out fetching, timed out waiting for connection
        timed out waiting for response, timed out waiting for server, timeout timed out
        connection timeout error, connect timeout error, connect timeout on, read timeout on
        headers timeout error, body timeout error, error connection timeout, request timeout$, socket timeout$
        network timeout, handshake timeout, gateway timeout, gateway time out, io timeout, timeout was reached
        timeout expired, timeout awaiting, client timeout exceeded, aborted due to timeout
        timeout when reading, timeout reading, timeout connecting, timeout while connecting
        timeout while waiting for, timeout in data send, deadline exceeded, deadlineexceeded
        operation too slow, execution expired, connection to server timed out, timeout of$, time allotted
        err timed out, etimedout, esockettimedout, und err connect timeout, und err headers timeout, 请求超时
        连接超时, 网络超时, 读取超时
    """)
    + _in_names("""
        operationtimedout, readtimeout$, readtimeouterror, connecttimeout$, connecttimeouterror, opentimeout$
        pooltimeout$, apitimeouterror, sockettimeoutexception, sockettimeouterror, httptimeoutexception
        connecttimeoutexception, servertimeouterror, requesttimeout$, requesttimeouterror
        connectiontimeouterror, serverselectiontimeout
    """),
    "server error": _phrases("""
        internal server error, bad gateway, service unavailable, service temporarily unavailable
        service is unavailable, is temporarily unavailable, is currently unavailable, overloaded error
        is overloaded, currently overloaded, server overloaded, error overloaded, server is busy, server busy
        too busy, server had an error, no healthy upstream, upstream connect error
        encountered an internal error, currently unable to handle the request, code unavailable
        statuscode unavailable, too many clients, too many connections, max number of clients, is starting up
        remaining connection slots, is loading the dataset, leader changed, try again later, retry later
        maximum connections exceeded, too many simultaneous, server side error
        try again in a few, 服务不可用, 服务暂时不可用, 服务繁忙, 服务器繁忙, 系统繁忙, 稍后再试, 稍后重试
        服务器内部错误
    """)
    + _in_names(
        "serverbusy, serviceunavailable, internalservererror, overloadederror, badgateway, gatewaytimeout"
    ),
    "network error": _phrases("""
        connection reset, reset by peer, connection was reset, connection aborted, connection closed by
        connection closed before, connection closed unexpectedly, connection closed without
        connection closed while, unexpected end of stream, premature connection, connection lost
        connection broken, connection error, connection failed, connection was closed
        connection unexpectedly closed, connection timed, connection terminated, closed the connection
        closed connection, lost connection, closed by remote, econnreset, econnaborted, ehostunreach
        enetunreach, eai again, und err socket, socket hang up, other side closed, network is unreachable
        network unreachable, no route to host, host is unreachable, network error, fetch failed
        network request failed, temporary failure in name, temporary failure resolving
        empty reply from server, server returned nothing, transferred a partial file, reading from socket
        unreachable host, transfer closed with, recv failure, send failure, early eof, unexpected disconnect
        remote end hung up, server disconnected, no data received, premature close, premature eof, prematurely
        end of file reached, unexpected eof while reading, eof occurred in violation, ssl error syscall
        non properly terminated, not closed cleanly, failed to respond, received no bytes
        unexpected end of file from server, error sending request, incomplete message, stream error
        stream has been aborted, error in the pull function, failed to receive data, attempts to connect
        payload is not completed, server has gone away, got eof from the server, connection was lost
        连接被重置, 网络错误, 网络异常
    """)
    + _in_names("""
        connectionreset, remotedisconnected, serverdisconnected, incompleteread, remoteprotocolerror
        connectionclosed, apiconnectionerror, nohttpresponseexception
    """),
}

# A network error too, unless the server is local: then it is not running, and waiting won't start it.
REFUSED = _phrases("""
    connection refused, econnrefused, connectionrefused, couldn t connect, could not connect
    cannot connect to, can t connect to, failed to connect, unable to connect, was refused, actively refused
    connectexception, all connection attempts failed
""")
NO_REASON_GIVEN = frozenset(
    _phrases("connection error, connection failed, fetch failed, network error, network request failed")
    + _in_names("apiconnectionerror")
)
THIS_MACHINE = (
    "localhost",
    "127.0.0.",
    "[::1]",
    " ::1",
    "'::1",
    "0.0.0.0",
    ".sock",
    "/var/run/",
    "docker daemon",
)

# When nothing else in the output is telling, these count in a line that reports a failure, or as a line's
# last word, provided that a remote server is in play.
VAGUE = {
    "timeout": _phrases("""
        timed out, timeout after, timeout while, timeout during, timeout error, error timeout
        timeout exceeded, timeout occurred, timeout waiting, due to timeout, due to a timeout, deadline
    """)
    + _in_names("timeouterror, timeoutexception"),
    "network error": _phrases("""
        eof$, connection closed, stream closed, from connection, status line, eofexception, eoferror
        end of file, end of stream, broken pipe, epipe$, read error, readerror, socket error, socketerror
        socketexception, disconnected, truncated, incomplete, was reset, partial file, connection dropped
        socket closed, no response, did not reply
    """)
    + _in_names("""
        connectionerror, connecterror, connectionexception, networkerror, transporterror, chunkedencodingerror
        noresponse, bodytooshort
    """),
    "server error": _phrases(
        "unavailable, overloaded, server error, internal error, servererror, maintenance"
    ),
}
VAGUE_LAST_WORDS = {
    "timeout": (" timeout ", " timed out "),
    "network error": (" eof ",),
    "server error": (" unavailable ", " overloaded "),
}
SIGNS_OF_SERVER = ("://", " port ", "<html", "Retry-After", "retry-after")
NETWORK_CONTEXT = _in_names("""
    ://, http, socket, grpc, ssl, tcp, tls, mqtt, amqp, kafka, from server, remote, unexpected eof, connect
""")

# On a line with no strong phrase or status, these say that what came before is not why it failed.
OTHER_ENDINGS = _phrases("""
    valueerror, typeerror, not found, notfound, does not exist, permission denied, access denied, accessdenied
    eacces, forbidden, unprocessable, eaddrinuse, eresolve, etarget, no matching version, compilation failed
    compilation error, could not compile, successfully installed, 200 ok, segmentation fault, non fast forward
    requires a different python, subprocess exited with error, from versions 0, from versions 1
    from versions 2, from versions 3, from versions 4, from versions 5, from versions 6, from versions 7
    from versions 8, from versions 9, compile failed
""")
# A client that says this went on by itself, so the line is not its last word.
RETRYING = _phrases("retrying, will retry, trying again, tries remaining, retries left, attempts left")
LAST_RETRY = " retry total 0 "

# These only pass on that a step has failed.
TASK_RUNNERS = tuple(
    _phrases("make, npm, yarn, pnpm, elifecycle, error command failed, error recipe, error script")
)

# Weak signs: a number is a status only next to one of these words.
BEFORE_STATUS = _words("http status statuscode httpstatus httpcode httperror responsecode")
BEFORE_STATUS_IF_FAILED = _words("""
    code error err returned response responded received got with server failed was is many url
""")
AFTER_STATUS = _phrases("""
    client error, server error, response$, status code, bad request, not found, forbidden, conflict, gone
    unprocessable, overloaded, method not, not implemented, unknown, origin, web server
""")
ERROR_BODY_STARTS = tuple(_phrases("error$, type error$, message$, detail$"))
FAILURE_WORDS = _in_names(
    "error, err$, fail, fatal, exception, unable, cannot, could not, unexpected, bad$, panic"
)
UNITS = _words("""
    ms s sec seconds bytes b kb mb items files rows lines records tests passed errors warnings chars tokens
""")
