-- Once the file "go" exists: a stall in a timer, and a file request. For luv, and for Neovim's copy of it.
local uv = vim and vim.loop or require('luv')
local timer = uv.new_timer()
io.open('ready', 'w'):close()
timer:start(10, 10, function()
  if not uv.fs_stat('go') then return end
  timer:stop()
  local finish = uv.hrtime() + 150e6
  while uv.hrtime() < finish do end
  uv.fs_stat('.', function()
    timer:start(50, 0, function() os.exit(0) end)
  end)
end)
if not vim then uv.run() end
