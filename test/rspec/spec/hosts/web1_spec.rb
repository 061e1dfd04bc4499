# frozen_string_literal: true

require 'spec_helper'

describe 'web1.example.com' do
  it { is_expected.to contain_class('web') }
end
