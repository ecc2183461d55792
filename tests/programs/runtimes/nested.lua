-- A timer's callback runs the loop again until a second timer has fired, and so does not return for 400 ms.
local uv = require('luv')
io.open('ready', 'w'):close()

local function wait_for_reply()
  local replied = false
  uv.new_timer():start(400, 0, function() replied = true end)
  while not replied do uv.run('once') end
end

local heartbeat = uv.new_timer()
heartbeat:start(10, 10, function()
  if not io.open('go') then return end
  heartbeat:start(60, 60, function() end)
  uv.new_timer():start(100, 0, function()
    wait_for_reply()
    uv.new_timer():start(200, 0, function() os.exit(0) end)
  end)
end)
uv.run()
